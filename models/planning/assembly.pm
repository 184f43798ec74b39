# Two cars each need an engine, then wheels, then an inspection. There is only one hoist.
let hoists = 1
let nuts = 500

planning Assembly {
  type Car: c1, c2
  resource Hoist: hoists
  resource WheelStation: 1
  resource Inspector: 2
  resource Nuts: nuts

  action AddEngine(c: Car) {
    effect HasEngine(c)
    duration {c1: 30, c2: 60}[c]
    uses Hoist
  }
  action AddWheels(c: Car) {
    require HasEngine(c)
    effect HasWheels(c)
    duration {c1: 30, c2: 15}[c]
    uses WheelStation
    consumes 20 * Nuts
  }
  action Inspect(c: Car) {
    require HasWheels(c)
    effect Done(c)
    duration 10
    uses Inspector
  }

  goal forall c in Car: Done(c)
}

# The slower car is the critical path. Sharing the hoist, the quicker engine goes first.
assert schedule(resources: false).length = 85
assert schedule().length = 115
assert schedule().critical = ["AddEngine(c1)", "AddEngine(c2)", "AddWheels(c2)", "Inspect(c2)"]

assert Assembly.with(hoists: 2).schedule().length = 85
assert Assembly.with(nuts: 39).plan() = false
