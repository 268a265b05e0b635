"""What a study finds: one sentence, and a chart as plain data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import isfinite
from typing import Any, Literal

import numpy as np

Numbers = Sequence[float] | np.ndarray


class Skipped(Exception):
    """The study has no answer on this project. The message is its sentence."""


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[float | str]
    y: Numbers
    low: Numbers | None = None
    high: Numbers | None = None

    def to_json(self) -> dict[str, Any]:
        """Leave out undefined points, and the last digits, in which machines differ."""
        named = {"y": self.y, "low": self.low, "high": self.high}
        columns = {name: values for name, values in named.items() if values is not None}
        kept = [at for at in range(len(self.x)) if all(isfinite(c[at]) for c in columns.values())]
        rounded = {name: [float(f"{c[at]:z.6g}") for at in kept] for name, c in columns.items()}
        return {"name": self.name, "x": [self.x[at] for at in kept], **rounded}


@dataclass(frozen=True)
class Chart:
    """Scores are in people's sign: a loss is positive."""

    kind: Literal["lines", "points", "bars"]
    x_label: str
    y_label: str
    series: list[Series]
    log_x: bool = False

    def to_json(self) -> dict[str, Any] | None:
        drawn = [points for series in self.series if (points := series.to_json())["x"]]
        return asdict(self) | {"series": drawn} if drawn else None


@dataclass(frozen=True)
class Finding:
    conclusion: str
    chart: Chart | None = None


def sentence(text: str, *limits: str) -> str:
    """End a conclusion, with its limits or the first line of an error in brackets."""
    stated = "; ".join(limit.strip().splitlines()[0][:200].rstrip(".") for limit in limits if limit)
    return f"{text} ({stated})." if stated else f"{text}."
