# A vacuum cleaner in two rooms, with less and less to go on.
type Room: left, right

# With no sensor, one sequence must work from each of the eight starts.
planning Sensorless {
  action Go(room: Room) { effect At(room) and forall other in Room: other != room => not At(other) }
  action Suck { effect forall room in Room: At(room) => not Dirt(room) }
  unknown [At(room) for room in Room], [Dirt(room) for room in Room]
  start At(left) xor At(right)
  goal not exists room in Room: Dirt(room)
}

assert len(plan()) = 4
assert not check([Suck, Go(right), Suck])

# Here sucking a clean room dirties it, so the cleaner has to look first.
planning Sensing {
  action Go(room: Room) {
    effect At(room) and forall other in Room: other != room => not At(other)
    observe Dirt(room)
  }
  action Suck(room: Room) {
    require At(room)
    effect if Dirt(room) then not Dirt(room) else Dirt(room)
  }
  unknown Dirt(left), Dirt(right)
  goal not exists room in Room: Dirt(room)
}

assert plan().action = ["Go(left)", "Go(left)", "Suck(left)", "Go(right)", "Go(right)", "Suck(right)"]

# On a slippery floor a move may fail, so the plan has a loop.
planning Slippery {
  action Go(from, to: Room) {
    require At(from) and from != to
    effect At(to) and not At(from) or nothing
  }
  action Suck(room: Room) { require At(room); effect not Dirt(room) }
  start At(left), Dirt(left), Dirt(right)
  goal not exists room in Room: Dirt(room)
}

assert plan()[3].action = "Go(left, right)" and plan()[3]["then"] = plan()[3].step
assert not check([Suck(left), Go(left, right), Suck(right)])
