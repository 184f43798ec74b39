# Raiffa's wildcatter may pay for a seismic test before deciding whether to drill. Money is in thousands.
let test_cost = 10

game OilDrilling {
  player Wildcatter
  var Oil: dry, wet, soaking
  var Result: diffuse, open, closed, untested
  P(Oil) = [0.5, 0.3, 0.2]

  Wildcatter chooses Test: yes, no knowing nothing
  P(Result | Test, Oil) {
    yes, dry:     0.6, 0.3, 0.1, 0
    yes, wet:     0.3, 0.4, 0.3, 0
    yes, soaking: 0.1, 0.4, 0.5, 0
    no,  _:       untested
  }
  Wildcatter chooses Drill: yes, no knowing Test, Result

  Profit := match Drill, Oil { no, _: 0; _, dry: -70; _, wet: 50; _, soaking: 200 }
  payoff Wildcatter := Profit - (if Test = yes then test_cost else 0)
}

# Test, and drill unless the pattern is diffuse.
explain policy()
assert value() = 22.5 and moves() = {yes: 22.5, no: 20}
assert best_move(given Test = yes, Result = diffuse) = no

# To know the oil for certain would be worth 32.5 more, and the test is not worth 13.
assert value_of_information(Oil) = 32.5
assert OilDrilling.with(test_cost: 13).best_move() = no
