# A maze in which it pays to go and read a sign.
# One end of the top corridor is the way out, and the other a pit. Only the sign at the bottom says which.
# The best plan walks away from both to read it.
pomdp Maze {
  grid """
    . . . . .
    # # S # #
    # # . # #
    # # . # #
  """
  static Exit: west, east
  Exit ~ uniform
  observed Sign: nothing, west, east
  Sign := if Y = 1 then Exit else nothing

  terminal X = 1 worth (if Exit = west then 100 else -100)
  terminal X = 5 worth (if Exit = east then 100 else -100)
  reward -1
  discount 0.95
}

assert policy() = south
assert belief(Exit | Move = [south, south], Sign = [nothing, east]).east = 1

# Two steps down, three up and two across.
assert value() = 100 * 0.95^7 - sum(0.95^t for t in 0..6)

# QMDP expects to be told the answer for nothing, so it never goes to look.
assert policy() using qmdp = north
