# Regime switching: quarterly growth follows one autoregression in an expansion, and another in a recession.
hmm Economy {
  var Regime: expansion, recession
  P(Regime[1]) = [0.8, 0.2]
  P(Regime' | Regime) { expansion: 0.9, 0.1; recession: 0.25, 0.75 }
  Growth[1] ~ normal(0.5, 1)
  Growth' ~ match Regime' {
    expansion: normal(0.6 + 0.3 * Growth, 0.4)
    recession: normal(-0.6 + 0.3 * Growth, 0.7)
  }
}

let growth = [0.9, 1.1, 0.7, 0.8, 0.1, -1.2, -0.9, -1.4, 0.3, 0.9, 1.0, 0.6]    # invented figures

assert stationary(Regime) = {expansion: 5/7, recession: 2/7}
assert [t for t in 1..12 if viterbi(Regime | Growth = growth).path[t] = recession] = [5, 6, 7, 8]

# The weak fifth quarter looked harmless at the time. Hindsight makes it suspect.
assert filter(Regime | Growth = growth)[5].recession < 0.3
assert smooth(Regime | Growth = growth)[5].recession > 0.5

# A recession lasts four quarters on average.
assert hitting_time(Regime = expansion | Regime = recession) = 4

# Learn the switching and the noise from these figures, holding the start as written.
let Fitted = Economy.fit(Growth = growth, keep: [Regime[1], Growth[1]])
assert Fitted.training().converged
assert Fitted.logP(Growth = growth) > Economy.logP(Growth = growth)
