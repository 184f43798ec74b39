# Lane choice in traffic. Lane 3 is the fastest, but the exit is in lane 1, and a change of lane fails if there is no gap.
let road = 12
let gap = 0.6

mdp Highway {
  var Lane: 1..3
  var ToExit: 0..road
  action Steer: left, keep, right
  Lane[0] := 1
  ToExit[0] := road
  require not (Steer = left and Lane = 3) and not (Steer = right and Lane = 1)

  Gap ~ bernoulli(gap)
  Lane' := if not Gap or Steer = keep then Lane else if Steer = left then Lane + 1 else Lane - 1
  ToExit' := ToExit - 1

  # Seconds for each stretch, a little more while signalling, and two minutes to come back from a missed exit.
  reward -[12, 9, 7][Lane]
  reward if Steer = keep then 0 else -0.5
  terminal ToExit = 0 worth (if Lane = 1 then 0 else -120)
  discount 1
}

# Pull out early, and come back with room to spare.
assert policy(Lane = 1, ToExit = 12) = left
assert policy(Lane = 3, ToExit = 10) = keep
assert policy(Lane = 3, ToExit = 5) = right
assert policy(Lane = 1, ToExit = 4) = keep

assert evaluate(keep) = -144
assert value() > evaluate(keep) + 15

# In heavy traffic the fast lanes are a trap.
assert Highway.with(gap: 0.1).policy(Lane = 1, ToExit = 12) = keep
