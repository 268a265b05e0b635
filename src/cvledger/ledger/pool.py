"""The tries that the correction runs over, and a count of those that it must leave out."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from cvledger.core.predictions import OutOfFold
from cvledger.ledger.history import History, Overlap, Past
from cvledger.ledger.records import Damaged, Files
from cvledger.metrics.metric import Metric
from cvledger.metrics.threshold import Rule

MIN_COVERAGE = 0.9
LOST = "their stored predictions are missing or damaged"
OTHER_RULES = "they obeyed other group or time rules"
OTHER_ROWS = "they predicted too few of these rows with these labels"
NO_OUTPUT = "they lack the output that this metric needs"


@dataclass
class Pool:
    """`blocks` has one item for each search that added a usable try, oldest first."""

    blocks: list[OutOfFold] = field(default_factory=list)
    sources: list[tuple[Past, np.ndarray]] = field(default_factory=list)  # with candidate numbers
    places: dict[str, tuple[int, int]] = field(default_factory=dict)  # of each try, by its key
    searches: list[Past] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # tries, by reason

    @property
    def tries(self) -> int:
        return len(self.places) + self.left_out.total()

    @property
    def incomplete(self) -> bool:
        return LOST in self.left_out


def stored_tries(files: Files, metric: Metric, rule: Rule | None) -> tuple[OutOfFold, np.ndarray]:
    """Return what the metric reads for each candidate of a search, and which of them have it.

    Under a rule that is the value to compare with a threshold: a probability, else a score.
    """
    names = ["proba", "score"] if rule else list(metric.reads)
    if rule and rule.number is not None:
        names = ["proba"]
    arrays = files.predictions("row", "fold", "has_label", *names, *(f"has_{n}" for n in names))
    has = np.zeros(len(arrays["has_label"]), dtype=bool)
    values = np.empty((len(has), 0))
    for name in filter(arrays.__contains__, names):
        offered = arrays[f"has_{name}"] & ~has
        if has.any():
            values[offered] = arrays[name][offered]
        else:
            values = arrays[name]
        has |= offered
    return OutOfFold(arrays["row"], arrays["fold"], values), has


def gather_pool(history: History, metric: Metric, rule: Rule | None = None) -> Pool:
    """Collect each try once, under the search that first made it."""
    record = history.files.search
    own, own_has = stored_tries(history.files, metric, rule)
    own_number = {key: number for number, key in enumerate(record.tries) if key}
    validated = np.zeros(len(history.files.position), dtype=bool)
    validated[own.row] = True

    pool = Pool()
    reasons: dict[str, str] = {}
    for past in history.searches:
        if past.overlap and not past.overlap.shared:
            continue
        pool.searches.append(past)
        keys = past.entry.tries
        new = {key: number for number, key in enumerate(keys) if key and key not in pool.places}
        ours = {key: own_number[key] for key in new if key in own_number}
        others = {key: number for key, number in new.items() if key not in ours}
        # Tries that this search repeated count as made then, with the predictions of now.
        groups = [(ours, own, own_has)] if ours else []
        if others:
            loaded = on_todays_rows(history, past, metric, rule, validated)
            if isinstance(loaded, str):
                reasons |= dict.fromkeys(others, loaded)
            else:
                groups.append((others, *loaded))
        for numbers, tries, has in groups:
            usable = {key: number for key, number in numbers.items() if has[number]}
            reasons |= dict.fromkeys(numbers.keys() - usable.keys(), NO_OUTPUT)
            if usable:
                pool.places |= {key: (len(pool.blocks), at) for at, key in enumerate(usable)}
                chosen = list(usable.values())
                values = tries.values if len(chosen) == len(has) else tries.values[chosen]
                pool.blocks.append(OutOfFold(tries.row, tries.fold, values))
                pool.sources.append((past, np.array([new[key] for key in usable])))
    pool.left_out.update(reason for key, reason in reasons.items() if key not in pool.places)
    return pool


def on_todays_rows(
    history: History,
    past: Past,
    metric: Metric,
    rule: Rule | None,
    validated: np.ndarray,
    coverage: float = MIN_COVERAGE,
) -> tuple[OutOfFold, np.ndarray] | str:
    """Return an earlier search's tries on today's rows and classes, or why they cannot be."""

    def covers(rows: np.ndarray) -> bool:
        predicted = np.zeros_like(validated)
        predicted[rows[rows >= 0]] = True
        return bool((predicted & validated).sum() >= max(2, coverage * validated.sum()))

    if past.overlap is None:
        return LOST
    if past.entry.tag("rules") != history.files.search.rules:
        return OTHER_RULES
    if not covers(past.overlap.index):
        return OTHER_ROWS
    try:
        tries, has = stored_tries(history.store.files(past.entry), metric, rule)
    except Damaged:
        return LOST
    row = past.overlap.index[tries.row]
    if not covers(row):
        return OTHER_ROWS
    if not has.any():
        return NO_OUTPUT
    kept = (row >= 0) & validated[row]
    values = tries.values if kept.all() else tries.values[:, kept]
    is_label = metric.needs == "label" and not rule
    is_score = metric.needs == "score" and not rule
    values = _recode(values, past.overlap, is_label=is_label, is_score=is_score)
    return OutOfFold(row[kept], tries.fold[kept], values), has


def _recode(values: np.ndarray, overlap: Overlap, *, is_label: bool, is_score: bool) -> np.ndarray:
    classes = overlap.classes
    if classes is None or (classes == np.arange(len(classes))).all():
        return values
    if is_label:
        return classes[values.astype(int)].astype(values.dtype)
    if values.ndim == 3:
        return values[..., np.argsort(classes)]
    return -values if is_score else 1 - values
