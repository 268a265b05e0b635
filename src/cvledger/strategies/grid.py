"""Every candidate on every fold."""

from cvledger.strategies.scoreboard import Scoreboard


def run(board: Scoreboard) -> None:
    board.fit(board.candidates, board.folds)
