"""The winner on the test rows: confusion matrix and curves, or residuals."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from cvledger.core.chart import NEUTRAL, RING, STYLES, TEST, Chart, Series, spaced
from cvledger.core.console import counted, number
from cvledger.core.predictions import finest, preferred
from cvledger.ledger.assessment import Assessment
from cvledger.report import curves
from cvledger.report.axes import axis_for
from cvledger.report.summary import percent, shortened

MOST_CLASSES, MOST_DOTS, MOST_CORNERS = 12, 500, 200
_UNIT = (0.0, 1.0)


@dataclass(frozen=True)
class Confusion:
    classes: list[str]
    counts: list[list[int]]  # by actual, then by predicted class
    note: str


@dataclass(frozen=True)
class Tested:
    confusion: Confusion | None
    charts: list[Chart]
    note: str = ""


def on_the_test_rows(assessment: Assessment) -> Tested | None:
    if not (assessment.test and assessment.look):
        return None
    record, rows, outputs = assessment.record, assessment.look.rows, assessment.look.outputs
    y, weight = rows.y, curves.weights(rows.y, rows.weight)
    if not record.classes:
        return Tested(None, _residuals(record.target, y, outputs["label"], weight))
    charts = _rankings(record.classes, y, outputs, weight)
    notes = []
    if "proba" in outputs:
        charts.append(_calibration(record.classes, y, outputs["proba"], weight))
    else:
        notes.append("The model gives no probabilities, so it has no calibration chart.")
    if rows.weight is not None:
        notes.append("The matrix counts rows, and the curves use their weights.")
    confusion = None
    if "label" in outputs:
        confusion = _confusion(
            record.classes, y, outputs["label"].astype(int), record.best.threshold
        )
    else:
        notes.append("The confusion matrix needs a look at this threshold.")
    return Tested(confusion, charts, " ".join(notes))


def _confusion(
    classes: list[str], y: np.ndarray, labels: np.ndarray, threshold: float | None
) -> Confusion:
    note = f"{percent(float(np.mean(y == labels)))} of {counted(len(y), 'row')} are labelled right."
    if len(classes) == 2 and y.any():
        hits = int((y & labels).sum())
        note += (
            f" The model flags {labels.sum():,} as {classes[1]}, "
            f"and so finds {hits:,} of the {y.sum():,}."
        )
    if threshold is not None:
        note += f" It flags from its threshold, {number(threshold)}, upwards."
    if len(classes) > MOST_CLASSES:
        common = np.sort(_by_size(y, len(classes))[: MOST_CLASSES - 1])
        merged = np.full(len(classes), len(common))
        merged[common] = np.arange(len(common))
        y, labels = merged[y], merged[labels]
        classes = [*(classes[code] for code in common), f"({len(classes) - len(common)} others)"]
        note += " The rarer classes share the last row and column."
    size = len(classes)
    counts = np.bincount(y.astype(int) * size + labels, minlength=size**2).reshape(size, size)
    return Confusion(classes, counts.tolist(), note)


def _by_size(y: np.ndarray, n_classes: int) -> np.ndarray:
    return np.argsort(-np.bincount(y, minlength=n_classes), kind="stable")


def _classes_to_draw(y: np.ndarray, labels: np.ndarray) -> list[int]:
    present = _by_size(y, int(y.max()) + 1)[: len(np.unique(y))]
    worst = sorted(present, key=lambda code: np.mean(labels[y == code] == code))
    return sorted([*dict.fromkeys([*worst[: len(STYLES) // 2], *present])][: len(STYLES)])


def _rankings(
    classes: list[str], y: np.ndarray, outputs: dict[Any, np.ndarray], weight: np.ndarray
) -> list[Chart]:
    binary = len(classes) == 2
    if (kind := finest(outputs)) == "label":
        return []
    # This is the output that ROC AUC reads, so that the areas agree with the scores.
    scores = preferred(outputs, ["score", kind] if binary else [kind])
    codes = [1] if binary else _classes_to_draw(y, outputs["label"])
    roc, recalls = [], []
    for code, style in zip(codes, [TEST] if binary else STYLES, strict=False):
        if not (found := curves.rates(y == code, scores if binary else scores[:, code], weight)):
            continue
        alarms, recall, precision = found
        name = shortened(classes[code], 30)
        area, average = np.trapezoid(recall, alarms), np.diff(recall) @ precision[1:]
        kept = curves.along(alarms, recall, MOST_CORNERS)
        alarms, recall, precision = (part[kept].tolist() for part in found)
        roc.append(Series(f"{name} (area {area:.3f})", alarms, recall, "curve", style))
        none = recall.count(0.0)  # Before the first hit, precision says nothing.
        precision[:none] = [precision[none]] * none
        name += f" (average {average:.3f})"
        recalls.append(Series(name, recall, precision, "drops", style))
    if not roc:
        return []
    roc.append(Series("Chance", _UNIT, _UNIT, "guide", NEUTRAL))
    if binary:
        flagged = outputs.get("label", np.zeros(len(y))) == 1
        hits, positives = weight @ (flagged & (y == 1)), weight @ (y == 1)
        share = positives / weight.sum()
        recalls.append(Series("Chance", _UNIT, [share, share], "guide", NEUTRAL))
        if mass := weight @ flagged:
            at = [(mass - hits) / (weight.sum() - positives)], [hits / positives], [hits / mass]
            roc.append(Series("The model's decisions", at[0], at[1], "points", RING))
            recalls.append(Series("The model's decisions", at[1], at[2], "points", RING))
    note = "" if binary else "Each class against the rest."
    if len(classes) > len(STYLES):
        note = "The classes that it finds least often, and the most common, each against the rest."
    return [
        Chart(title, x_label, y_label, series, note, x_range=_UNIT, y_range=_UNIT)
        for title, x_label, y_label, series in (
            ("ROC curve", "False positive rate", "True positive rate", roc),
            ("Precision and recall", "Recall", "Precision", recalls),
        )
    ]


def _calibration(classes: list[str], y: np.ndarray, proba: np.ndarray, weight: np.ndarray) -> Chart:
    predicted, observed, rows = curves.calibration(*curves.confidence(y, proba), weight)
    tips = [
        f"Predicted {percent(p)}, observed {percent(q)}\non {counted(n, 'row')}"
        for p, q, n in zip(predicted, observed, rows, strict=True)
    ]
    span = (0.0, min(1.0, (int(10 * max(*predicted, *observed)) + 2) / 10))
    of = shortened(classes[1], 30) if len(classes) == 2 else "the likeliest class"
    return Chart(
        "Calibration",
        f"Predicted probability of {of}",
        "Observed share",
        [
            Series("Perfect", span, span, "guide", NEUTRAL),
            Series("Groups of rows", predicted.tolist(), observed.tolist(), style=TEST, tips=tips),
        ],
        calibration_in_words(predicted, observed, rows),
        x_range=span,
        y_range=span,
    )


def calibration_in_words(predicted: np.ndarray, observed: np.ndarray, rows: np.ndarray) -> str:
    """Name the group of rows that lies furthest from the diagonal, and say if that is chance."""
    error = np.sqrt(np.maximum(predicted * (1 - predicted), 1 / rows) / rows)
    distance = np.abs(observed - predicted) / error
    far = distance.argmax()
    furthest = f"where it predicts {percent(predicted[far])}, {percent(observed[far])} is observed"
    if distance[far] > NormalDist().inv_cdf(1 - 0.025 / len(rows)):
        return f"The probabilities are off by more than chance explains: {furthest}."
    return f"No group is further from the diagonal than chance explains. At worst, {furthest}."


def _residuals(
    target: str, y: np.ndarray, predicted: np.ndarray, weight: np.ndarray
) -> list[Chart]:
    y, predicted = y.astype(float), predicted.astype(float)
    residual = y - predicted
    # Evenly through the residuals, so that the worst on either side are among those drawn.
    dots = np.argsort(residual, kind="stable")[spaced(len(y), MOST_DOTS)]
    x = predicted[dots].tolist()
    tips = [f"Predicted {number(predicted[n])}\nActual {number(y[n])}" for n in dots]
    ends = [min(x), max(x)]
    sample = f"{len(dots)} of the {len(y):,} rows are drawn." if len(dots) < len(y) else ""
    span = axis_for([float(residual.min()), float(residual.max())])
    counts, edges = np.histogram(
        residual, int(np.clip(len(y) ** 0.5, 5, 30)), (span.low, span.high)
    )
    bins = [
        f"{number(low)} to {number(high)}: {counted(count, 'row')}"
        for low, high, count in zip(edges, edges[1:], counts, strict=False)
    ]
    middles = ((edges[1:] + edges[:-1]) / 2).tolist()
    name = shortened(target, 40)
    along, missed = f"Predicted {name}", "Residual (actual minus predicted)"

    def scatter(values: np.ndarray, perfect: list[float]) -> list[Series]:
        return [
            Series("Test row", x, values[dots].tolist(), "cloud", TEST, tips=tips),
            Series("Perfect", ends, perfect, "guide", NEUTRAL),
        ]

    return [
        Chart("Actual against predicted", along, f"Actual {name}", scatter(y, ends), sample),
        Chart(
            "Residuals",
            along,
            missed,
            scatter(residual, [0.0, 0.0]),
            "A curve or a funnel means that the errors depend on the prediction.",
        ),
        Chart(
            "Spread of the residuals",
            missed,
            "Rows",
            [Series("", middles, counts.tolist(), "bars", TEST, tips=bins)],
            f"Half of the rows are missed by {number(float(np.median(np.abs(residual))))} or less. "
            f"The mean residual is {number(float(np.average(residual, weights=weight)))}.",
            x_range=(edges[0], edges[-1]),
        ),
    ]
