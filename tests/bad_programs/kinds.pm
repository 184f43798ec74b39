rules Coin {
  0.5 :: Heads if Tossed
}
assert P(Heads) = 0.5
P(Rain) = 0.3; Rain ~ bernoulli(0.3)
