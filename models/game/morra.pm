# Two-finger Morra. Each shows one or two fingers, and the total is paid to Even if it is even, and to Odd if not.
game Morra {
  player Even: 1, 2
  player Odd: 1, 2
  Fingers := Even + Odd
  payoff Even := if Fingers mod 2 = 0 then Fingers else -Fingers
  payoff Odd := -payoff(Even)
}

# It looks fair, but it favours Odd.
explain nash()
assert nash(pure: true) = []
assert value() = -1/12 and nash()[1].Odd[1] = 7/12

# A player who tosses a fair coin can be exploited.
assert best_response(Odd, {Even: uniform}) = [1]
assert payoffs({Even: uniform, Odd: 1}).Even = -1/2
