"""Scores along each tuned parameter."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvledger.core.chart import RING, TEST, TRAIN, VALIDATION, WINNER, Chart, Series, spaced
from cvledger.core.console import number
from cvledger.ledger.assessment import Assessment
from cvledger.report.ranking import Ranked

MOST_ROWS = 20
_SHARES = re.compile("sample|fraction|ratio|max_features|max_df|rsm")


@dataclass(frozen=True)
class Sweep:
    """Candidates of one family, one for each value of a parameter."""

    path: str
    anchor: Ranked  # the winner, or the best of another family
    points: list[Ranked]
    fixed: bool  # The other parameters are the anchor's. If not, they are the best for each value.
    tried: list[Any]  # all values, those that failed too

    @property
    def name(self) -> str:
        last = [path.rpartition("__")[2] for path in self.anchor.candidate.params]
        own = self.path.rpartition("__")[2]
        return own if last.count(own) == 1 else self.path

    def value(self, item: Ranked) -> Any:
        return item.candidate.params[self.path]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def sweeps(assessment: Assessment, families: dict[str, list[Ranked]]) -> Iterator[Sweep]:
    for family, items in families.items():
        anchor = items[0]
        grid = [c.params for c in assessment.record.candidates if c.family == family]
        # As text, so that 1, 1.0 and true stay apart.
        settings = [{k: repr(v) for k, v in item.candidate.params.items()} for item in items]
        for path in anchor.candidate.params:
            best: dict[str, Ranked] = {}
            beside: dict[str, Ranked] = {}
            for item, setting in zip(items, settings, strict=True):
                if path in setting:
                    best.setdefault(setting[path], item)
                    if setting == {**settings[0], path: setting[path]}:
                        beside.setdefault(setting[path], item)
            is_curve = anchor.winner and path == assessment.outcome.curve and len(beside) > 1
            fixed = is_curve or len(beside) == len(best)
            if len(best) > 1:
                points = sorted((beside if fixed else best).values(), key=lambda i: _order(i, path))
                yield Sweep(path, anchor, points, fixed, [p[path] for p in grid if path in p])


def _order(item: Ranked, path: str) -> tuple[bool, float]:
    value = item.candidate.params[path]
    return (False, value) if _is_number(value) else (True, item.number)


def edge_note(sweep: Sweep) -> str:
    """Say where the winner has the lowest or the highest value that was tried."""
    value, numbers = sweep.value(sweep.anchor), set(filter(_is_number, sweep.tried))
    if not (sweep.anchor.winner and _is_number(value) and len(numbers) > 1):
        return ""
    # None mostly means no limit, and so lies beyond the highest number.
    highest = value == max(numbers) and None not in sweep.tried
    side = "lower" if value == min(numbers) else "higher" if highest else ""
    return side and f"The winner is on the grid's edge: no {side} {sweep.name} was tried."


def rising_note(assessment: Assessment, sweep: Sweep) -> str:
    """Say where the score still improves towards an edge that the grid could be widened at."""
    line = [item for item in sweep.points if _is_number(sweep.value(item))]
    if not edge_note(sweep) or len(line) < 2:
        return ""
    winner, value = sweep.anchor, sweep.value(sweep.anchor)
    is_lowest = value == sweep.value(line[0])
    inner = line[1] if is_lowest else line[-2]
    gain = (winner.validation - inner.validation) * (-1 if assessment.metric.is_loss else 1)
    then, now = number(inner.validation), number(winner.validation)
    if gain <= 0 or then == now or _is_limit(sweep, value, is_lowest):
        return ""
    return (
        f"The winner has the grid's {'lowest' if is_lowest else 'highest'} {sweep.name}, and the "
        f"score still improves there: {then} at {sweep.value(inner)}, {now} at {value}. "
        f"Try {'lower' if is_lowest else 'higher'} values of {sweep.path}."
    )


def _is_limit(sweep: Sweep, value: float, is_lowest: bool) -> bool:
    """Nothing lies below 0 or a count of 1, nor above a share of 1 or LightGBM's -1, "no limit"."""
    if is_lowest:
        return value <= 0 or (value == 1 and type(value) is int)
    return -1 in sweep.tried or (value == 1 and bool(_SHARES.search(sweep.path)))


def parameter_chart(assessment: Assessment, sweep: Sweep) -> Chart:
    values = [sweep.value(item) for item in sweep.points]
    numeric = all(map(_is_number, values)) and len(set(values)) == len(values)
    on_curve = sweep.anchor.winner and sweep.path == assessment.outcome.curve
    tested = [item for item in sweep.points if on_curve and item.test is not None]
    sign = -1 if assessment.metric.is_loss else 1
    peak = max(tested, key=lambda item: (sign * (item.test or 0), item.winner), default=None)
    kept = [sweep.points[n] for n in spaced(len(values))]
    if not numeric:
        kept = sorted(sweep.points, key=lambda item: item.rank)[:MOST_ROWS]
    numbers = {item.number for item in [*kept, sweep.anchor, peak or sweep.anchor]}
    points = [item for item in sweep.points if item.number in numbers]

    def series(name: str, part: str, style: str, items: list[Ranked]) -> Series:
        items = [item for item in items if getattr(item, part) is not None]
        x = [sweep.value(item) if numeric else str(sweep.value(item)) for item in items]
        y = [getattr(item, part) for item in items]
        tips = [f"{i.candidate.name}\n{name}: {number(v)}" for i, v in zip(items, y, strict=True)]
        joined = numeric and style not in (WINNER, RING)
        return Series(name, x, y, "lines" if joined else "points", style, tips=tips)

    drawn = [
        series("Validation", "validation", VALIDATION, points),
        series("Train", "train", TRAIN, points),
    ]
    notes = [edge_note(sweep)]
    if peak and len(tested) > 1:
        drawn += [
            series("Test", "test", TEST, points),
            series("Best on test", "test", RING, [peak]),
        ]
        notes.append(_peak_note(sweep, peak))
    if sweep.anchor.winner:
        drawn.append(series("Winner", "validation", WINNER, [sweep.anchor]))
    if not sweep.fixed:
        notes.append("Each point is the best candidate with that value.")
    if len(points) < len(values):
        notes.append(f"{len(points)} of the {len(values):,} values are drawn.")
    return Chart(
        f"{sweep.anchor.candidate.family}: {sweep.name}",
        sweep.name,
        assessment.metric.title,
        [series for series in drawn if series.x],
        " ".join(filter(None, notes)),
        log_x=numeric and _grows_by_factors(values),
    )


def _peak_note(sweep: Sweep, peak: Ranked) -> str:
    if peak.winner:
        return "The test curve is best at the winner too."
    return (
        f"The test curve is best at {sweep.name}={sweep.value(peak)}, with "
        f"{number(peak.test or 0)}. That point was picked on the test rows, so it flatters."
    )


def _grows_by_factors(values: list[float]) -> bool:
    """Tell whether ascending values are more evenly spaced on a log scale."""
    if values[0] <= 0:
        return False
    if len(values) < 3:
        return values[-1] >= 10 * values[0]
    plain, logs = np.diff(np.array(values, dtype=float)), np.diff(np.log(np.array(values, float)))
    return bool(logs.max() / logs.sum() < plain.max() / plain.sum())
