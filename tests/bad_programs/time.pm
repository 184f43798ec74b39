hmm Slips {
  var Sky: sun, rain
  P(Sky[1]) = [0.5, 0.5]
  P(Sky' | Sky) { sun: 0.9, 0.1; rain: 0.5, 0.5 }
  P(Wet | Sky') { sun: 0.1; rain: 0.9 }
  Count[1] := 0
  Count' := Count + 1
  Level ~ normal(0, 1) + 2
  Wait ~ exponential(2)
  Drift' ~ normal(Drift, 1)
}
markov Short { P(Up[1]) = 0.5; P(Up[t] | Up[t-2]) { true: 0.9; false: 0.1 } }
markov Still { P(Heads) = 0.5 }
hmm Map { grid """. . x""" }
