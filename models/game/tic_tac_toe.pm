# Tic-tac-toe, solved by search.
# The squares are numbered 1 to 9, row by row.
game TicTacToe {
  player X, O
  action Move: 1..9
  for r in 1..3 { for c in 1..3 {
    var Cell[r, c]: "-", X, O
    Cell[r, c][0] := "-"
    Cell[r, c]' := if Move = 3 * (r - 1) + c then Turn else Cell[r, c]
    require Move = 3 * (r - 1) + c => Cell[r, c] = "-"
  } }

  let line(p) = any(all(Cell[r, c] = p for c in 1..3) for r in 1..3)
    or any(all(Cell[r, c] = p for r in 1..3) for c in 1..3)
    or all(Cell[k, k] = p for k in 1..3)
    or all(Cell[k, 4 - k] = p for k in 1..3)
  terminal line(X) worth 1
  terminal line(O) worth -1
  terminal all(Cell[r, c] != "-" for r in 1..3 for c in 1..3) worth 0
}

# Best play is a draw. After an opening in a corner, only the centre holds it.
search()
assert value() = 0
assert best_move(given Move = [1]) = 5
assert value(given Move = [1, 2]) = 1
