# A firm may enter a market, and the one that is there may then start a price war.
game Entry {
  player Entrant, Incumbent
  tree Entrant(out: (0, 4), enter: Incumbent(fight: (-1, -1), share: (2, 2)))
}

# Staying out for fear of a fight is an equilibrium, but the threat is empty: backward induction rules it out.
nash()
assert len(nash(pure: true)) = 2
assert best_move() = enter
assert payoffs(nash() using backward_induction) = {Entrant: 2, Incumbent: 2}
