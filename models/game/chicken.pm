# Two drivers meet at a crossing. Each would rather go, but not if the other does.
game Chicken {
  player North: wait, go
  player East: wait, go
  payoffs {
    wait: (6, 6), (2, 7)
    go:   (7, 2), (0, 0)
  }
}

nash()
assert len(nash()) = 3
assert payoffs(nash()[3]).North = 14/3

# A traffic light does better for both than the fair equilibrium: 21/4 each.
explain correlated()
assert correlated().P = [1/2, 1/4, 1/4]
