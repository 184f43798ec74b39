# Kuhn poker: three cards, an ante of 1, and one bet of 1.
game KuhnPoker {
  player Ann, Bob
  var AnnHolds, BobHolds: jack, queen, king
  let rank = {jack: 1, queen: 2, king: 3}
  AnnHolds ~ uniform
  BobHolds ~ uniform(card for card in [jack, queen, king] if card != AnnHolds)

  Ann chooses Opening: check, bet knowing AnnHolds
  Bob chooses Probe: check, bet knowing BobHolds, Opening when Opening = check
  Bob chooses Defence: fold, call knowing BobHolds, Opening when Opening = bet
  Ann chooses Answer: fold, call knowing AnnHolds, Opening, Probe when Probe = bet

  Showdown := if rank[AnnHolds] > rank[BobHolds] then 1 else -1
  payoff Ann := if Defence = fold then 1
    else if Answer = fold then -1
    else if Probe = check then Showdown
    else 2 * Showdown
  payoff Bob := -payoff(Ann)
}

# Bob bluffs with a third of his jacks, and Ann loses 1/18 a hand at best.
nash(first: true)
assert value() = -1/18
assert nash(first: true)[1].Bob.Probe[jack, check].bet = 1/3
assert value() using cfr ~= -1/18 within 0.002

# If Ann bets and calls only with the king, Bob takes six times as much from her.
let timid = {Opening: if AnnHolds = king then bet else check, Answer: if AnnHolds = king then call else fold}
best_response(Bob, timid)
assert payoffs({Ann: timid, Bob: best_response(Bob, timid)}).Ann = -1/3
