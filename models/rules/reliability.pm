# Can a message get across a bridge network whose cables fail independently?
# The same loop takes a file's rows: `for cable in read("cables.csv")`.
let p = 0.9
let cables = [
  {from: west, to: north}, {from: west, to: south}, {from: north, to: south},
  {from: north, to: east}, {from: south, to: east}
]

rules Network {
  for cable in cables { p :: Up(cable.from, cable.to) }
  Link(x, y) if Up(x, y) or Up(y, x)
  Reaches(x, y) if Link(x, y)
  Reaches(x, y) if Link(x, z) and Reaches(z, y)
}

assert P(Reaches(west, east)) = 2 * p^2 + 2 * p^3 - 5 * p^4 + 2 * p^5
assert P(Reaches(west, east)) using weighting ~= 0.9785 within 0.003

# If nothing gets through, the middle cable is the least suspect.
assert P(Up(north, south) | not Reaches(west, east)) > 0.8
assert P(Up(west, north) | not Reaches(west, east)) < 0.5
