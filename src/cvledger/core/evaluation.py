"""Candidates scored on identified rows: what every door hands to the ledger."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from cvledger.core.predictions import Predictions


class CandidateRecord(BaseModel):
    """One candidate and its scores. The ledger gives it its `key` and its `sketch`."""

    family: str
    name: str
    params: dict[str, Any] = {}  # as plain values, to show
    spec: dict[str, Any] | None = None  # a family of this candidate alone, as conf/model/ has them
    obstacle: str | None = None  # why there is no `spec`
    # Tells apart the candidates of one search that happen to predict alike. Empty if unknown.
    settings: str = Field(default="", exclude=True)

    scores: dict[str, float | None] = {}  # by metric
    std: float | None = None
    train_score: float | None = None
    fit_time: float | None = None
    threshold: float | None = None
    error: str | None = None
    # When and why it got no more folds. It then has no `scores`, and cannot win.
    stopped: str | None = None
    leak: str | None = None  # why its predictions look too good to be honest

    key: str = ""  # of the try: these predictions, on these rows and folds
    sketch: list[float] = []


@dataclass
class Evaluation:
    """Candidates that share their folds. They were chosen together, unless `one_by_one`."""

    candidates: list[CandidateRecord]
    predictions: Predictions
    fold_scores: np.ndarray  # (candidates, folds), by `metric`
    winner: int
    metric: str
    select: str
    rule: str | None  # how the decision threshold is chosen
    folds: str  # in words
    notes: list[str]
    warnings: dict[str, int]
    obeys_rules: bool = True  # whether the folds keep groups whole and time in order
    one_by_one: bool = False  # each was chosen knowing the scores of those before it
