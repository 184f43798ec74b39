# Monte Carlo localisation of a differential-drive robot in a room 10 m square.
# It starts anywhere, facing any way. It knows how far it told each wheel to roll, and measures its distance
# from two beacons. The sines make the model non-linear, so `auto` answers with particles.
let axle = 0.5

hmm Rover {
  action Left, Right: real
  X[0] ~ uniform(low: 0, high: 10)
  Y[0] ~ uniform(low: 0, high: 10)
  Heading[0] ~ uniform(low: -3.1416, high: 3.1416)

  RolledLeft ~ normal(Left, 0.02)
  RolledRight ~ normal(Right, 0.02)
  let turn = (RolledRight - RolledLeft) / axle
  let distance = (RolledLeft + RolledRight) / 2
  X' := X + distance * cos(Heading + turn / 2)
  Y' := Y + distance * sin(Heading + turn / 2)
  Heading' := Heading + turn

  let range(x, y) = sqrt((X - x)^2 + (Y - y)^2)
  ToDoor ~ normal(range(0, 0), 0.3)
  ToWindow ~ normal(range(10, 0), 0.3)
}

# One simulated drive: straight on, a left turn, and straight on again, to (4.6, 5.7).
observe Left = [1, 1, 1, 0.6, 0.6, 1, 1, 1], Right = [1, 1, 1, 1, 1, 1, 1, 1]
observe ToDoor = [3.3, 3.6, 5.3, 5.6, 6.6, 6.7, 7.5, 7.1]
observe ToWindow = [7.0, 6.1, 5.2, 4.8, 5.1, 5.9, 6.8, 7.7]

assert E(X[8]) ~= 4.6 within 0.4
assert E(Y[8]) using particles(count: 400000) ~= 5.7 within 0.4

# No sensor measures the heading. It follows from how the distances change.
assert filter(Heading)[1].sd > 1
assert E(sin(Heading[8])) > 0.8
