# A robot knows the map and its own moves, but not where it started.
# Each of its four sensors says whether there is a wall on that side, and is wrong one time in ten.
let error = 0.1

hmm Robot {
  grid """
    . . . . # . . .
    # # . # # . # .
    . . . . . . # .
    . # # . # . . .
  """
  slip 0.05
  let sensor(side) = bernoulli(if wall(side) then 1 - error else error)
  North ~ sensor(north)
  East ~ sensor(east)
  South ~ sensor(south)
  West ~ sensor(west)
}

# It senses after each move, so the moves start at step 0 and the readings at step 1.
observe Move = [east, east, south, south, east]
observe North = [true, false, false, false, true], East = [false, false, true, false, false]
observe South = [true, false, false, true, false], West = [false, false, true, false, false]

# One reading fits every corridor. Five leave little doubt.
assert filter(X)[1][2] < 0.5
assert P(X[5] = 4, Y[5] = 2) > 0.9
assert viterbi(X, Y).path.X = [2, 3, 3, 3, 4]
assert viterbi(X, Y).path.Y = [4, 4, 3, 2, 2]

# Draw the belief on the map:  pmdsl render localisation.pm -o map.svg -e "P(X[5], Y[5])"
