# Two suspects are questioned apart. Payoffs are years in prison, so they are negative.
game PrisonersDilemma {
  player Ann: quiet, confess
  player Bob: quiet, confess
  payoffs {
    quiet:   (-1, -1), (-4, 0)
    confess: (0, -4),  (-3, -3)
  }
}

# Confessing is better whatever the other does, so both confess.
explain nash()
assert dominant(Ann) = [confess] and dominant(Bob) = [confess]
assert len(nash()) = 1 and payoffs(nash()[1]) = {Ann: -3, Bob: -3}

# It is the only outcome that another betters for both.
pareto()
assert len(pareto()) = 3 and not ({Ann: confess, Bob: confess} in pareto())
