"""The error along one parameter of complexity, parted into variance and the rest.

Two models are fitted on halves that share no unit. Half the loss between their predictions is an
unbiased estimate of the variance at that size, for squared loss and for 0-1 loss as Kohavi and
Wolpert (1996) part it. The rest is squared bias plus noise, which real data cannot tell apart.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from cvledger.core.chart import STYLES, Chart, Kind, Series
from cvledger.core.console import number
from cvledger.core.errors import UserError
from cvledger.data.splitting.folds import Pair
from cvledger.data.splitting.sampling import deal
from cvledger.data.table import Table
from cvledger.engine.candidates import Candidate
from cvledger.metrics.threshold import thinned
from cvledger.model.simplicity import simplicity_orders
from cvledger.studies.finding import Finding, Skipped, sentence
from cvledger.studies.finished_search import FinishedSearch
from cvledger.studies.samples import TOO_FEW, sample, strata, units

_MOST_ROWS = 10_000
_MOST_VALUES = 7
_REPEATED_BELOW = 2_000


def bias_variance(search: FinishedSearch) -> Finding:
    table = sample(search.train, _MOST_ROWS, search.seed)
    parameter, values, candidates, own = _axis(search)
    n_classes = table.schema.n_classes
    halves = _halves(search, table)
    result = search.fit(candidates, table, halves)
    if cause := result.errors[own]:
        raise Skipped(sentence("The winner cannot be fitted on half the rows", cause))
    first, second = (
        result.predictions.outputs["label"][:, result.predictions.fold % 2 == half]
        for half in (0, 1)
    )
    rows = result.predictions.row[result.predictions.fold % 2 == 0]
    weight = None if table.weight is None else table.weight[rows]
    error, variance = decompose(table.y[rows], first, second, weight, classes=bool(n_classes))
    error[~result.predictions.has["label"]] = variance[~result.predictions.has["label"]] = np.nan
    loss = "error rate" if n_classes else "mean squared error"
    size = round(np.mean([len(fit) for fit, _ in halves]))
    text = f"Fitted on {size:,} rows, the winner "
    if error[own] > 0:
        share = min(1, variance[own] / error[own])
        text += (
            f"has {'an' if n_classes else 'a'} {loss} of {number(error[own])}, of which "
            f"{share:.0%} is variance and {1 - share:.0%} is bias and noise, two parts that real "
            "data cannot tell apart"
        )
    else:
        text += "makes no error, so it shows neither bias nor variance"
    if result.predictions.has["label"].sum() > 1:
        text += f"; along {parameter}, the error is least at {_label(values[np.nanargmin(error)])}"
    numeric = all(_is_number(value) for value in values) and len(values) > 1
    x = values if numeric else [_label(value) for value in values]
    parts = {loss: error, "bias² and noise": error - variance, "variance": variance}
    kind: Kind = "lines" if numeric else "points" if len(x) > 1 else "bars"
    series = [
        Series(name, x, part.tolist(), kind, style)
        for (name, part), style in zip(parts.items(), STYLES, strict=False)
    ]
    log_x = numeric and 0 < 20 * values[0] <= values[-1]
    return Finding(
        sentence(
            text, search.sample_note(table), "no parameter of complexity is tuned" * (len(x) < 2)
        ),
        Chart("Bias and variance", parameter, loss, series, log_x=log_x),
    )


def decompose(
    y: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    weight: np.ndarray | None,
    *,
    classes: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the error and the variance of each candidate, from two predictions of each row."""

    def loss(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        each = one != other if classes else np.square(one - other)
        return np.average(each, axis=1, weights=weight)

    return (loss(first, y) + loss(second, y)) / 2, loss(first, second) / 2


def _halves(search: FinishedSearch, table: Table) -> list[Pair]:
    """Return splits in pairs, each of which validates on the same rows."""
    random = np.random.default_rng(search.seed)
    halves = []
    for repeat in range(2 if len(table) < _REPEATED_BELOW else 1):
        splits = list(search.folds(table, 5, repeat).splits)
        for fit, held in splits if table.time is None else splits[-3:]:
            side = deal(units(table)[fit], strata(table)[fit], 2, random)
            halves += [(fit[side == half], held) for half in (0, 1)]
    if min(len(fit) for fit, _ in halves) < 2:
        raise Skipped(TOO_FEW)
    return halves


def _axis(search: FinishedSearch) -> tuple[str, list[Any], list[Candidate], int]:
    """Return a parameter, its values, the winner with each of them, and the place of its own."""
    plan = search.tuning.plan
    winner, own = plan.candidates[search.winner], plan.values[search.winner]
    same_family = [n for n in search.scored if plan.candidates[n].family == winner.family]
    axes = {
        path: {repr(plan.values[n][path]): n for n in same_family if path in plan.values[n]}
        for path in own
    }
    family = plan.take(same_family)
    try:
        known = list(simplicity_orders(family).get(winner.family, {}))
    except UserError:
        known = [path for path in own if _is_number(own[path])]
    paths = [path for path in known if len(axes.get(path, ())) > 1]
    if not paths:
        return "candidate", ["the winner"], [winner], 0
    path = max(paths, key=lambda path: len(axes[path]))

    def order(number: int) -> tuple[float, str]:
        value = plan.values[number][path]
        return (value if _is_number(value) and value != -1 else np.inf), str(value)

    mine = axes[path][repr(own[path])]
    spaced = thinned(np.array(sorted(axes[path].values(), key=order)), _MOST_VALUES)
    numbers = sorted({mine, *spaced.tolist()}, key=order)
    values = [plan.values[n][path] for n in numbers]
    candidates = [
        replace(winner, params=winner.params | {path: plan.candidates[n].params[path]})
        for n in numbers
    ]
    values = [str(value) for value in values] if -1 in values else values
    return path.rpartition("__")[2], values, candidates, numbers.index(mine)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _label(value: Any) -> str:
    return f"{value:g}" if _is_number(value) else str(value)
