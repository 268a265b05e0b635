"""What a worker is given, and what it sends back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from cvledger.core.predictions import Outputs
from cvledger.data.splitting.stopping import StoppingRows
from cvledger.engine.responses import Responses

Splits = Sequence[tuple[np.ndarray, np.ndarray]]


@dataclass
class FitResult:
    """One candidate on one fold. `fit_time` is about what it would take with nothing shared."""

    outputs: Outputs = field(default_factory=dict)
    train_outputs: Outputs = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    train_scores: dict[str, float] = field(default_factory=dict)
    warnings: dict[str, int] = field(default_factory=dict)
    fit_time: float = 0.0
    score_time: float = 0.0
    error: str | None = None
    """Why the fit failed."""
    faults: dict[str, str] = field(default_factory=dict)
    """Why an output or a score is missing, by its name."""
    own_output: str | None = None
    """A digest of the tables that the last step of the user's own code gave."""
    crashed: bool = False
    repeatable: bool = True
    """False if the result may not serve again, as after random draws without a seed."""
    reused: bool = False


class FitScorer(Protocol):
    """Turns a fitted model into outputs and scores."""

    @property
    def train_scores(self) -> bool: ...

    def __call__(self, validation: Responses, train: Responses | None) -> FitResult: ...

    def code(self) -> Any:
        """Return what may hold the user's own functions."""

    def identity(self) -> Any:
        """Return what, beside data and candidate, a stored result depends on."""

    def rescore(self, stored: FitResult, train: np.ndarray, validation: np.ndarray) -> bool:
        """Bring the scores of a stored result up to date. Return False if that needs the model."""


@dataclass(frozen=True)
class Job:
    """What all candidates share."""

    X: Any
    y: Any
    splits: Splits
    scorer: FitScorer
    weight: np.ndarray | None = None
    """Reaches the last step of each candidate."""
    fit_params: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None
    """Seeds the global generators before each step, for code that takes no `random_state`."""
    stopping: StoppingRows | None = None
    """Splits off the rows that a booster stops on. Without it, `fit` is called as it stands."""
    fit_seconds: float | None = None
    """A task that takes longer is ended, and its candidate fails."""


def describe(error: BaseException) -> str:
    """Return an error in one text, with the error that it was raised from.

    XGBoost's time of day and native stack are left out, so that equal causes read alike.
    """
    message = re.sub(r"^\[[\d:]{8}\] \S+:\d+: |\s*Stack trace:.*", "", str(error), flags=re.S)
    text, cause = f"{type(error).__name__}: {message}".strip(), error.__cause__
    if cause is None or str(cause) in str(error) or "Traceback" in str(cause):
        return text
    return f"{text} (caused by {describe(cause)})"
