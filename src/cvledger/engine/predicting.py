"""Predicting with one fitted model. A saved model carries this file, so it imports little."""

from typing import Any

import numpy as np

from cvledger.core.predictions import Output
from cvledger.engine import traits
from cvledger.engine.responses import Responses, protect


def predict(estimator: Any, X: Any, n_classes: int) -> dict[Output, np.ndarray]:
    """Return every output that the estimator offers, preprocessing once."""
    while traits.is_pipeline(estimator):
        for _, step in estimator.steps[:-1]:
            if not traits.is_skipped(step) and hasattr(step, "transform"):
                X = step.transform(protect(X, read_only=traits.is_read_only(step)))
        estimator = estimator.steps[-1][1]
    classes = np.arange(n_classes)
    responses = Responses(estimator, X, read_only=traits.is_read_only(estimator))
    outputs = {}
    for kind in responses.offers(classes):
        try:
            outputs[kind] = responses.output(kind, classes)
        except ValueError:
            if kind == "label":
                raise
    return outputs
