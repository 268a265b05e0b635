"""The score of knowing nothing about a row."""

from collections.abc import Sequence

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from cvledger.data.table import Table
from cvledger.engine.candidates import Candidate
from cvledger.engine.evaluator import Evaluator
from cvledger.metrics.metric import Metric


def baseline_score(
    train: Table, splits: Sequence[tuple[np.ndarray, np.ndarray]], metric: Metric
) -> float | None:
    """Return the best dummy's score on these folds, or None if no dummy can be scored."""
    n_classes = train.schema.n_classes
    if n_classes:
        # Constants too: under leave-one-out the commonest training class is the wrong one.
        constants = dict.fromkeys([int(np.bincount(train.y).argmax()), n_classes - 1])
        dummies = [DummyClassifier(strategy="constant", constant=code) for code in constants]
        dummies.append(DummyClassifier(strategy="prior"))
        # Guessing at random is left out where it can beat a constant only by luck.
        if metric.name.endswith(("_macro", "_weighted")) and metric.needs == "label":
            dummies.append(DummyClassifier(strategy="stratified", random_state=0))
    else:
        dummies = [DummyRegressor(strategy="mean"), DummyRegressor(strategy="median")]
    evaluator = Evaluator(
        np.zeros((len(train), 1)),
        train.y,
        splits,
        [metric],
        n_classes=n_classes,
        weight=train.weight,
        train_scores=False,
        n_jobs=1,
    )
    scores = evaluator.run([Candidate("baseline", dummy, {}) for dummy in dummies]).scores[
        metric.name
    ]
    return None if np.isnan(scores).all() else float(np.nanmax(scores))
