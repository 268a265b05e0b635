"""What a chart shows, apart from how it is drawn. A loss is given as a positive number."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, Literal

import numpy as np

Numbers = Sequence[float] | np.ndarray

Kind = Literal["lines", "curve", "steps", "drops", "points", "cloud", "bars", "guide", "rules"]
"""`lines` have markers and `curve` has none. `steps` keep each y until the next x, and `drops`
have it from the x before. A `guide` is a line to read the others against. `rules` stand upright at
each x, and have no y."""

# Each style is a colour of Okabe and Ito's palette together with a shape.
VALIDATION, CORRECTED, TEST, TRAIN = "blue", "orange", "green", "purple"
STYLES = (VALIDATION, CORRECTED, TEST, TRAIN, "sky", "red")
NEUTRAL, WINNER, RING, LOOK = "grey", "star", "ring", "look"

MOST_POINTS = 120


@dataclass(frozen=True)
class Series:
    """Points with one style. `low` and `high` bound an interval at each.

    One without a name stays out of the legend. `tips` replace the hover texts.
    """

    name: str
    x: Sequence[Any]
    y: Numbers = ()
    kind: Kind = "lines"
    style: str = VALIDATION
    low: Numbers = ()
    high: Numbers = ()
    tips: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        """Leave out undefined points, and the last digits, in which machines differ."""
        numbers = {"y": self.y, "low": self.low, "high": self.high}
        numbers = {name: values for name, values in numbers.items() if len(values)}
        kept = [at for at in range(len(self.x)) if all(isfinite(v[at]) for v in numbers.values())]
        rounded = {name: [float(f"{v[at]:z.6g}") for at in kept] for name, v in numbers.items()}
        tips = [self.tips[at] for at in kept if self.tips]
        return vars(self) | {"x": [self.x[at] for at in kept], "tips": tips} | rounded


@dataclass(frozen=True)
class Chart:
    """Where some x is a text, each x gets a row, and y runs across."""

    title: str
    x_label: str
    y_label: str
    series: list[Series]
    note: str = ""
    log_x: bool = False
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    y_room: tuple[float, ...] = ()  # values that the axis holds besides those drawn
    baseline: float | None = None
    values: dict[str, str] = field(default_factory=dict)  # to print under the rows' names
    legend: bool = True

    def to_json(self) -> dict[str, Any] | None:
        """Return None if there is no point to draw."""
        drawn = [points for series in self.series if (points := series.to_json())["x"]]
        return vars(self) | {"series": drawn} if drawn else None

    @staticmethod
    def from_json(stored: Any) -> "Chart | None":
        """Return None for anything but what `to_json` writes for a chart with points."""
        try:
            return Chart(**stored | {"series": [Series(**points) for points in stored["series"]]})
        except (TypeError, KeyError):
            return None


def spaced(count: int, most: int = MOST_POINTS) -> np.ndarray:
    """Return up to `most` of the places below `count`, evenly spaced, the first and last too."""
    return np.linspace(0, count - 1, min(most, count)).round().astype(int)
