# Choices that exclude one another, arithmetic, and a rule that denies its own predicate.
rules Dice {
  type Die: red, blue
  {Shows(x, k): 1/6 for k in 1..6} if x in Die
  Total(y + z) if Shows(red, y) and Shows(blue, z)
  Double if Shows(red, y) and Shows(blue, y)
}

assert P(Total(7)) = 1/6
assert P(Double | exists x: Total(x) and x >= 10) = 1/3
assert ask(Total(x) | Shows(red, 6), Double) = [{x: 12}]

# Take one or two matches, and whoever takes the last wins.
rules Nim {
  Takes(x, x - y) if x in 1..20 and y in 1..2 and y <= x
  Wins(x) if Takes(x, y) and not Wins(y)
}

assert ask(x in 1..10 and not Wins(x)) = [{x: 3}, {x: 6}, {x: 9}]
