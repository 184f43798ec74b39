# A sudoku as a logic puzzle.
# Cell(r, c, d) says that row r, column c holds the digit d. A 0 among the clues is an empty cell.
let clues = [
  [1, 8, 0, 0, 0, 0, 0, 9, 3],
  [0, 0, 4, 0, 0, 0, 0, 8, 0],
  [0, 0, 0, 0, 0, 0, 0, 0, 0],
  [0, 0, 5, 0, 8, 0, 0, 0, 0],
  [0, 0, 7, 5, 0, 0, 2, 0, 9],
  [0, 9, 0, 1, 4, 0, 0, 0, 0],
  [6, 0, 3, 0, 0, 0, 0, 0, 8],
  [0, 4, 0, 0, 0, 2, 1, 6, 0],
  [0, 0, 0, 9, 0, 0, 0, 2, 0]
]

logic Sudoku {
  forall r, c in 1..9: exactly(1, Cell(r, c, d) for d in 1..9)
  forall r, d in 1..9: exactly(1, Cell(r, c, d) for c in 1..9)
  forall c, d in 1..9: exactly(1, Cell(r, c, d) for r in 1..9)
  forall i, j in 0..2, d in 1..9: exactly(1, Cell(3 * i + r, 3 * j + c, d) for r in 1..3 for c in 1..3)
  forall r, c in 1..9: clues[r][c] > 0 => Cell(r, c, clues[r][c])
}

models()
assert count() = 1
assert len(ask(Cell(1, 1, x))) = 1
assert len(conflict()) = 0
