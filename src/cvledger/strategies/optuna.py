"""One candidate after another, each proposed by an Optuna sampler from the scores so far.

Only a candidate's folds run side by side. So the same seed gives the same candidates, whatever
the number of workers.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from cvledger.config.grids import Range
from cvledger.config.objects import instantiate
from cvledger.core.errors import UserError
from cvledger.engine.candidates import Candidate
from cvledger.strategies.scoreboard import Scoreboard

Space = Mapping[str, Range | Sequence[Any]]
"""One grid: for each parameter a range, or the values to choose from."""

Point = dict[str, int | float]
"""For each parameter a number in its range, or the position of a value."""

MOST_REPEATS = 100
"""After this many known candidates in a row, the sampler is taken to have no new one."""
_DEFAULT_SAMPLER = {"_target_": "optuna.samplers.TPESampler"}


def run(
    board: Scoreboard,
    spaces: Sequence[Space],
    build: Callable[[int, Point], Candidate],
    *,
    sampler: dict[str, Any] | None,
    seed: int,
) -> None:
    """Try up to `board.most` candidates. `build` makes the one at a point of a numbered space."""
    study, repeats = _study(sampler or _DEFAULT_SAMPLER, seed), 0
    scores: dict[str, float] = {}
    while len(scores) < board.most and repeats < MOST_REPEATS:
        if board.out_of_time and board.has_winner:
            return
        trial = study.ask()
        number = trial.suggest_categorical("grid", list(range(len(spaces))))
        axes = spaces[number].items()
        point = {path: _suggest(trial, f"{number} {path}", axis) for path, axis in axes}
        repeats += 1
        if (key := repr((number, point))) not in scores:
            added = board.add([build(number, point)])
            board.fit(added, board.folds, timed=board.has_winner)
            scores[key], repeats = board.score(added[0]), 0
        # As the worst score, a failure steers the sampler away. Rounding hides the processor.
        study.tell(trial, -np.inf if np.isnan(scores[key]) else float(f"{scores[key]:.9g}"))


def _suggest(trial: Any, name: str, axis: Range | Sequence[Any]) -> int | float:
    if isinstance(axis, Range):
        suggest = trial.suggest_int if axis.whole else trial.suggest_float
        return axis.rounded(suggest(name, axis.low, axis.high, log=axis.log))
    if all(type(value) in (int, float) for value in axis):  # Near numbers score alike.
        return int(np.argsort(axis, kind="stable")[trial.suggest_int(name, 0, len(axis) - 1)])
    return trial.suggest_categorical(name, list(range(len(axis))))


def _study(spec: dict[str, Any], seed: int) -> Any:
    try:
        import optuna
    except ImportError as error:
        raise UserError(
            "search.strategy is optuna, which needs Optuna. Install cvledger[optuna]."
        ) from error
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = instantiate({"seed": seed, **spec}, "search.sampler")
    if not isinstance(sampler, optuna.samplers.BaseSampler):
        raise UserError(
            f"search.sampler is {spec}, which is no sampler of Optuna's. Give one as in "
            "{_target_: optuna.samplers.TPESampler, n_startup_trials: 20}."
        )
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
