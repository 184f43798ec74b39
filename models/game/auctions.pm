# Two sealed bids. Each bidder knows only their own value for the lot, and a coin settles a tie.
let top = 5
let share(own, other) = if own > other then 1 else if own = other then 1/2 else 0

game SecondPrice {
  player Ann, Bob
  AnnValue ~ uniform(0..top)
  BobValue ~ uniform(0..top)
  Ann chooses AnnBid: 0..top knowing AnnValue
  Bob chooses BobBid: 0..top knowing BobValue
  payoff Ann := share(AnnBid, BobBid) * (AnnValue - BobBid)
  payoff Bob := share(BobBid, AnnBid) * (BobValue - AnnBid)
}

# When the winner pays the other's bid, nobody gains by hiding their value.
assert regret({AnnBid: AnnValue, BobBid: BobValue}) = {Ann: 0, Bob: 0}
assert regret({AnnBid: AnnValue, BobBid: uniform}).Ann = 0

game FirstPrice {
  player Ann, Bob
  AnnValue ~ uniform(0..top)
  BobValue ~ uniform(0..top)
  Ann chooses AnnBid: 0..AnnValue knowing AnnValue
  Bob chooses BobBid: 0..BobValue knowing BobValue
  payoff Ann := share(AnnBid, BobBid) * (AnnValue - AnnBid)
  payoff Bob := share(BobBid, AnnBid) * (BobValue - BobBid)
}

# When the winner pays their own bid, the truth earns nothing, and they bid about half.
assert payoffs({AnnBid: AnnValue, BobBid: BobValue}) = {Ann: 0, Bob: 0}
assert regret({AnnBid: floor(AnnValue / 2), BobBid: floor(BobValue / 2)}) = {Ann: 0, Bob: 0}
nash(first: true)
