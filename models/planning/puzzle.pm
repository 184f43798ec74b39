# The sliding puzzle, on two rows of three. 0 is the blank.
let board = [[4, 1, 3], [0, 2, 5]]

planning Puzzle {
  action Slide(tile: 1..5, row: 1..2, column: 1..3, to_row: 1..2, to_column: 1..3) {
    require At(tile, row, column) and Blank(to_row, to_column)
    require abs(row - to_row) + abs(column - to_column) = 1
    effect At(tile, to_row, to_column) and not At(tile, row, column)
    effect Blank(row, column) and not Blank(to_row, to_column)
  }

  for row in 1..2 {
    for column in 1..3 {
      start if board[row][column] = 0 then Blank(row, column) else At(board[row][column], row, column)
    }
  }
  goal forall tile in 1..5: At(tile, ceil(tile / 3), (tile - 1) mod 3 + 1)
}

assert len(plan()) = 4
assert plan()[1] = "Slide(4, 1, 1, 2, 1)"

# Half of all boards cannot be solved, such as the goal with two tiles swapped.
assert Puzzle.with(board: [[2, 1, 3], [4, 5, 0]]).plan() = false
