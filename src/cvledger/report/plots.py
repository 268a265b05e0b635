"""The data of the DVC plots that dvc.yaml defines.

They serve to compare experiments, so all but the test score rest on the validation rows.
"""

import json
from typing import Any

import numpy as np

from cvledger.core.chart import spaced
from cvledger.core.predictions import finest
from cvledger.ledger.assessment import Assessment
from cvledger.report import curves
from cvledger.report.contents import Contents
from cvledger.report.overview import score_chart
from cvledger.report.summary import shortened

Points = list[dict[str, Any]]
MOST_BARS = 12


def plot_files(contents: Contents) -> dict[str, str]:
    """Return each file's text, by its name."""
    assessment = contents.assessment
    leaders = [items[0] for items in contents.families.values()]
    plots = {
        "scores": _scores(assessment),
        "families": [{"family": i.candidate.family, "score": i.validation} for i in leaders],
        "candidates": [
            {"place": int(n) + 1, "validation": contents.ranked[n].validation}
            for n in spaced(len(contents.ranked))
        ],
        "parameters": _parameters(contents),
        "history": [vars(step) for step in contents.steps],
        **_predictions(assessment),
    }
    return {f"{name}.json": _text(points) for name, points in plots.items()}


def _scores(assessment: Assessment) -> Points:
    points: Points = []
    for series in score_chart(assessment).series:
        name = series.x[0].lower()
        points.append({"name": name, "score": series.y[0]})
        ends = zip(("from", "to"), sorted([*series.low, *series.high]), strict=False)
        points += [{"name": f"{name}, 95% {side}", "score": end} for side, end in ends]
    return points


def _parameters(contents: Contents) -> Points:
    """Label the values around the winner, which is all that two different grids can share."""
    points = []
    for sweep in contents.sweeps:
        if sweep.anchor.winner:
            for item in (sweep.points[n] for n in spaced(len(sweep.points), MOST_BARS)):
                setting = f"{sweep.name}={sweep.value(item)}"
                points.append({"setting": setting, "score": item.validation})
    winner = next(item for item in contents.ranked if item.winner)
    return [{"setting": "(winner)", "score": winner.validation}, *points]


def _predictions(assessment: Assessment) -> dict[str, Points]:
    rows, row, name = assessment.pool.rows, assessment.row, finest(assessment.outputs)
    plots: dict[str, Points] = {"roc": [], "precision_recall": []}
    y, weight, output = (
        rows.y[row],
        curves.weights(rows.y, rows.weight)[row],
        assessment.outputs[name],
    )
    if rows.n_classes == 2 and (found := curves.rates(y == 1, output, weight)):
        alarms, recall, precision = found
        grid = np.arange(101) / 100
        reached = precision[np.searchsorted(recall, np.abs(grid - 1e-12))]
        plots["roc"] = [{"percent": 100 * rate} for rate in np.interp(grid, alarms, recall)]
        plots["precision_recall"] = [{"percent": 100 * share} for share in reached]
    if name == "proba":
        output, y = curves.confidence(y, output)
    elif rows.n_classes:
        return plots | {"calibration": []}
    said, seen, _ = curves.calibration(output, y, weight)
    pairs = zip(said, seen, strict=True)
    return plots | {"calibration": [{"predicted": p, "observed": q} for p, q in pairs]}


def _text(points: Points) -> str:
    """Write a point a line. To DVC an empty object is no plot, and an empty list a fault."""
    lines = [json.dumps({key: _plain(value) for key, value in p.items()}) for p in points]
    return "[\n" + ",\n".join(lines) + "\n]\n" if lines else "{}\n"


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        # DVC copies the data into a script element as it is, where "<" could end that element.
        return shortened(value, 60).replace("<", "\N{FULLWIDTH LESS-THAN SIGN}")
    return float(f"{value:.6g}") if isinstance(value, float) else value
