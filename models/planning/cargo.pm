# Two planes swap two loads between two airports.
planning AirCargo {
  type Cargo: c1, c2
  type Plane: p1, p2
  type Airport: sfo, jfk

  action Load(c: Cargo, p: Plane, a: Airport) {
    require At(c, a) and At(p, a)
    effect In(c, p) and not At(c, a)
  }
  action Unload(c: Cargo, p: Plane, a: Airport) {
    require In(c, p) and At(p, a)
    effect At(c, a) and not In(c, p)
  }
  action Fly(p: Plane, x, y: Airport) {
    require At(p, x) and x != y
    effect At(p, y) and not At(p, x)
  }

  start At(c1, sfo), At(c2, jfk), At(p1, sfo), At(p2, jfk)
  goal At(c1, jfk) and At(c2, sfo)
}

assert len(plan()) = 6
assert len(plan() using regression) = 6 and len(plan() using partial_order) = 6 and len(plan() using sat) = 6

# The two planes do not get in each other's way, so they can work at once.
assert schedule([
  Load(c1, p1, sfo), Fly(p1, sfo, jfk), Unload(c1, p1, jfk),
  Load(c2, p2, jfk), Fly(p2, jfk, sfo), Unload(c2, p2, sfo)
]).length = 3

# What is left on board has not arrived.
assert not check([Load(c1, p1, sfo), Load(c2, p2, jfk), Fly(p1, sfo, jfk), Fly(p2, jfk, sfo)])
