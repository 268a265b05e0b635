"""Whether a classifier can tell training rows from test rows by their features.

This is a classifier two-sample test (Lopez-Paz and Oquab 2017). It takes neither labels nor
weights, since weights are often made from labels.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from cvledger.core.chart import Chart, Series
from cvledger.core.console import number
from cvledger.core.predictions import Estimate
from cvledger.data.reading.names import listed
from cvledger.data.splitting.folds import Complements, Pair
from cvledger.data.table import Table
from cvledger.engine.candidates import Candidate
from cvledger.inference.correction import correct
from cvledger.metrics.metric import get_metric
from cvledger.model.features import table_features
from cvledger.studies.finding import Finding, Skipped, sentence
from cvledger.studies.finished_search import FinishedSearch
from cvledger.studies.samples import affordable, draw, k_folds

_ROWS_A_SIDE = 1_500
_FOLDS = 3
_BLOCKS = 12
_FEWEST_ROWS = 20
_COLUMNS = 8
_NOTICEABLE = 0.55


def shift(search: FinishedSearch) -> Finding:
    table, splits = _sides(search)
    features, seed = table.schema.features, search.seed
    columns = _most_shifted(table)
    candidates = [
        _classifier(features, seed),
        *(_classifier({c: features[c]}, seed) for c in columns),
    ]
    metric = get_metric("roc_auc", n_classes=2)
    result = search.fit(candidates, table, splits)
    if cause := result.errors[0]:
        raise Skipped(sentence("No classifier could be fitted to the features", cause))

    tries, _ = result.predictions.read(metric.reads)

    def estimate(number: int) -> Estimate:
        one = replace(tries, values=tries.values[[number]])
        return correct(metric, table.rows, [one], (0, 0))

    whole = estimate(0)
    each = {name: estimate(n) for n, name in enumerate(columns, 1) if not result.errors[n]}
    each = dict(sorted(each.items(), key=lambda item: -item[1].value))
    auc = f"a ROC AUC of {number(whole.value)}, where 0.5 is chance"
    if not _beats_chance(whole):
        text = f"A classifier cannot clearly tell training rows from test rows, with {auc}"
        if whole.high > 0.7:
            text += ", but there are too few independent rows to rule a difference out"
    else:
        names = [name for name in each if _beats_chance(each[name])]
        where = f"they differ most in {listed(names, 3)}" if names else "no one column stands out"
        text = f"A classifier tells training rows from test rows, with {auc}; {where}"
    total = len(search.train) + len(search.test)
    limit = f"on a sample of {len(table):,} of the {total:,} rows" * (len(table) < total)
    y, low, high = np.array([[e.value, e.low, e.high] for e in (whole, *each.values())]).T
    series = Series("ROC AUC", ["(all columns)", *each], y, "bars", low=low, high=high)
    chart = Chart(
        "Shift by column", "columns given", "ROC AUC (0.5 is chance)", [series], legend=False
    )
    return Finding(sentence(text, limit), chart)


def _beats_chance(estimate: Estimate) -> bool:
    return estimate.low > 0.5 and estimate.value >= _NOTICEABLE


def _sides(search: FinishedSearch) -> tuple[Table, Sequence[Pair]]:
    """Return a sample of both sides, with the side as its label, and its folds."""
    schema, test = search.train.schema, search.test
    if not len(test):
        raise Skipped("This does not apply: there are no test rows.")
    if search.method not in ("time", "column", "files") and schema.group is None:
        raise Skipped(
            "This does not apply: the test rows were drawn at random, so they differ from the "
            "training rows by chance alone."
        )
    features = {
        n: kind for n, kind in schema.features.items() if n not in (schema.time_units or ())
    }
    if not features:
        raise Skipped("This does not apply: the only feature is the time, which must differ.")
    # Neighbours in time are alike, so each fold is one unbroken period of each side.
    sides = search.train, test
    in_blocks = all(s.time is not None and len(np.unique(s.time)) >= 2 * _FOLDS for s in sides)
    by_side = replace(
        schema, task="classification", classes=["training", "test"], features=features, time=None
    )
    random = np.random.default_rng(search.seed)
    frames, units = [], []
    for label, side in enumerate(sides):
        unit = _periods(side) + label * _BLOCKS if in_blocks else side.unit
        if len(side) < _FEWEST_ROWS or len(np.unique(unit)) < _FOLDS:
            raise Skipped(f"The {by_side.classes[label]} side has too few rows or groups to tell.")
        rows = _some_rows(replace(side, X=side.X[list(features)], unit=unit), random)
        frames.append(side.X[list(features)].iloc[rows])
        units.append(unit[rows])
    y = np.repeat([0, 1], [len(frame) for frame in frames])
    X, unit = pd.concat(frames, ignore_index=True), np.concatenate(units)
    table = Table(by_side, X, y, np.arange(len(y)), pd.factorize(unit)[0])
    if not in_blocks:
        return table, k_folds(table, _FOLDS, seed=search.seed, gap=None).splits
    fold = unit % _BLOCKS * _FOLDS // _BLOCKS
    return table, Complements(len(y), [np.flatnonzero(fold == each) for each in np.unique(fold)])


def _periods(side: Table) -> np.ndarray:
    moment = np.unique(np.asarray(side.time), return_inverse=True)[1]
    return moment * _BLOCKS // (moment.max() + 1)


def _some_rows(side: Table, random: np.random.Generator) -> np.ndarray:
    """Draw rows by their features. Their own order follows from identities, and so from labels."""
    digests = pd.util.hash_pandas_object(side.X, index=False).to_numpy()
    order = np.lexsort((digests,) if side.time is None else (digests, side.time))
    features = {name: side.schema.features[name] for name in side.X}
    schema = replace(side.schema, classes=[], features=features)
    bare = replace(side, schema=schema, whole_units=True)
    return draw(bare, order, affordable(bare, _ROWS_A_SIDE), random)


def _most_shifted(table: Table) -> list[str]:
    """Return the columns that are worth a classifier of their own."""

    def distance(name: str) -> float:
        values, kind = table.X[name], table.schema.features[name]
        if kind == "text":
            return 1.0
        if kind != "category":
            values = np.ceil(values.rank(pct=True) * 10)
        level = pd.factorize(values, use_na_sentinel=False)[0]
        shares = [np.bincount(level, side) / side.sum() for side in (table.y, 1 - table.y)]
        return float(np.abs(shares[0] - shares[1]).sum() / 2)

    return sorted(table.schema.features, key=distance, reverse=True)[:_COLUMNS]


def _classifier(features: Mapping[str, str], seed: int) -> Candidate:
    encode = table_features(features, scale=False, categories="ordinal", max_words=1_000)
    if len(features) > 1 or "text" in features.values():
        model = RandomForestClassifier(40, min_samples_leaf=5, max_samples=0.5, random_state=seed)
    else:
        model = DecisionTreeClassifier(max_leaf_nodes=16, min_samples_leaf=5, random_state=seed)
    return Candidate("shift", Pipeline([("features", encode), ("clf", model)]), {})
