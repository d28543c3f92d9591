"""Moves on a grid, for the games that are played on one."""

from typing import Annotated

from annotated_types import Ge

Side = Annotated[int, Ge(2)]  # room for two players
Square = tuple[int, int]  # row and column, from the top left

MOVES = {"N": (-1, 0), "S": (1, 0), "E": (0, 1), "W": (0, -1), "stand": (0, 0)}


def destinations(rows: int, columns: int) -> dict[Square, dict[str, Square]]:
    """Where each move leads from each square. A move into the edge leads nowhere new."""
    return {
        (row, column): {
            move: (min(max(row + down, 0), rows - 1), min(max(column + right, 0), columns - 1))
            for move, (down, right) in MOVES.items()
        }
        for row in range(rows)
        for column in range(columns)
    }


def picture(rows: int, columns: int, marks: dict[Square, str]) -> list[str]:
    """A line for each row, with three characters for each square."""
    return ["".join(f" {marks.get((row, column), '.'):2}" for column in range(columns)) for row in range(rows)]


def coordinates(rows: int, columns: int, square: Square) -> tuple[float, float]:
    """The row and the column, each from 0 to 1."""
    return square[0] / max(rows - 1, 1), square[1] / (columns - 1)
