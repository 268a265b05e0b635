"""Time and memory at ten times the rows and ten times the candidates, as the pipeline searches."""

import multiprocessing
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from math import log
from pathlib import Path

import numpy as np
import pandas as pd
from joblib.externals.loky import get_reusable_executor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline

from benchmarks.speed.timing import Effort, Row, measure, memory, peak_memory
from benchmarks.speed.workloads import synthetic
from cvledger.engine.cache import FitCache
from cvledger.engine.candidates import Candidate
from cvledger.engine.evaluator import Evaluator
from cvledger.metrics.metric import get_metric
from cvledger.model.features import table_features

_NOISE = 1.1
"""Time that grows exactly as the work does is measured above it in half of all runs."""


def search(rows: int, columns: int, n_candidates: int, every: float) -> tuple[float, int]:
    """Return the seconds, and the peak bytes above those in use before there was a table."""
    idle = memory()
    values, y = synthetic(rows, columns)
    X = pd.DataFrame(values, columns=[f"x{column}" for column in range(columns)])
    del values
    features = table_features(dict.fromkeys(X, "number"))
    base = Pipeline([("features", features), ("clf", LogisticRegression())])
    candidates = [Candidate("", base, {"clf__C": C}) for C in np.logspace(-3, 2, n_candidates)]
    splits, metrics = list(KFold(5).split(y)), [get_metric("roc_auc", n_classes=2)]
    with tempfile.TemporaryDirectory() as folder:
        options = {
            "n_classes": 2,
            "n_jobs": 2,
            "cache": FitCache(Path(folder), gb=2),
        }
        peak, timing = peak_memory(
            lambda: measure(lambda: Evaluator(X, y, splits, metrics, **options).run(candidates)),
            every=every,
        )
    assert not any(timing.result.errors)
    return timing.wall, peak - idle


def _grow(
    what: str, small: tuple[int, int, int], large: tuple[int, int, int], limit: float
) -> Iterator[Row]:
    get_reusable_executor().shutdown()
    measured = []
    # Looking at memory takes time, so the small search runs again to be watched as closely.
    for size in ((*small, 0.2), (*small, 0.02), (*large, 0.2)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            measured.append(fresh.submit(search, *size).result())
    (short, _), (_, low), (long, high) = measured
    title = "{:,} rows, {} columns, {:,} candidates".format(*large)
    detail = f"{long:.3g} s against {short:.3g} s at a tenth of the {what}; work {limit:.3g}x"
    yield Row(f"{title}: time", detail, long / short, limit * _NOISE, at_most=True)
    detail = f"{high / 1e6:,.0f} MB against {low / 1e6:,.0f} MB above the imports"
    yield Row(f"{title}: memory", detail, high / low, 10, at_most=True)


def rows(effort: Effort) -> Iterator[Row]:
    """Medians and ROC AUC sort the rows, so the work grows as n log n."""
    few = 10_000 if effort.quick else 50_000
    return _grow("rows", (few, 50, 20), (10 * few, 50, 20), 10 * log(10 * few) / log(few))


def candidates(effort: Effort) -> Iterator[Row]:
    few = 100 if effort.quick else 500
    return _grow("candidates", (500, 10, few), (500, 10, 10 * few), 10)
