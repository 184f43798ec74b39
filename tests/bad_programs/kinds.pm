game Coin {
  player Ann: heads, tails
}
assert value() = 0
P(Rain) = 0.3; Rain ~ bernoulli(0.3)
