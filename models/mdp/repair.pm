# A machine wears as it runs. When is it worth stopping for a service, and when for a new one?
let price = 40

mdp Machine {
  var Wear: new, worn, broken
  action Do: run, service, replace
  Wear[0] := new
  P(Wear' | Do, Wear) {
    run,     new:  0.8, 0.2, 0
    run,     worn: 0,   0.7, 0.3
    service, worn: 0.9, 0.1, 0
    replace, _:    new
    _,       new:  new
    _,       _:    broken
  }
  reward match Do, Wear { run, new: 10; run, worn: 6; run, broken: 0; service, _: -4; replace, _: -price }
  discount 0.95
}

assert policy().Do = [run, service, replace]

# Running it until it breaks is worth less than servicing it.
assert evaluate(if Wear = broken then replace else run) < value() - 40

# With one day left, nothing is worth mending.
assert policy(left: 1).Do = [run, run, run]

# If new machines were cheap enough, a service would be a waste.
assert Machine.with(price: 3).policy(Wear = worn) != service
