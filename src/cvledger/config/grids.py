"""A grid's axes: lists, single values and ranges."""

import random
from dataclasses import dataclass
from decimal import Decimal
from math import exp, log
from typing import Any

from cvledger.config.schema import Config, Family, Recipe, SearchConfig
from cvledger.core.errors import UserError, suggest

MAX_CANDIDATES = 100_000
LOG_TARGET = "log_target"
"""The one axis that is no parameter of a step."""
_RANGE_KEYS = {"from", "to", "step", "count", "log"}


@dataclass(frozen=True)
class Range:
    """All numbers from `low` to `high`, to draw from. Whole ends mean whole numbers."""

    low: int | float
    high: int | float
    log: bool = False

    @property
    def whole(self) -> bool:
        return type(self.low) is type(self.high) is int

    def __contains__(self, value: Any) -> bool:
        return type(value) is (int if self.whole else float) and self.low <= value <= self.high

    def rounded(self, value: float) -> int | float:
        """Keep the six digits that a candidate's name shows."""
        near = round(value) if self.whole else float(f"{value:.6g}")
        near = min(max(near, self.low), self.high)
        return near if self.whole else float(near)

    def draw(self, generator: random.Random) -> int | float:
        margin = 0.5 if self.whole else 0  # So that rounding gives the ends their full share.
        low, high = self.low - margin, self.high + margin
        if self.log:
            return self.rounded(exp(generator.uniform(log(low), log(high))))
        return self.rounded(generator.uniform(low, high))


def check_drawn_from(setting: str, search: SearchConfig) -> None:
    """Refuse the `Range` at this setting unless the search draws its candidates."""
    if not search.sample and search.strategy != "optuna":
        raise UserError(
            f"{setting} is a range without `count` or `step`, so it has no list of values. Give it "
            "one of those, or set search.sample to draw that many candidates."
        )


def recipe_for(family: Family, task: str) -> Recipe:
    """Return the family with what stands under the task's name added in.

    `log_target: true` becomes an axis of one value, in each grid that has no such axis.
    """
    extra: Recipe = getattr(family, task) or Recipe()
    steps = dict(family.steps)
    for name, step in extra.steps.items():
        shared = steps.get(name)
        mergeable = isinstance(shared, dict) and isinstance(step, dict)
        steps[name] = {**steps[name], **step} if mergeable else step
    grid = [{**own, **shared, **own} for shared in _parts(family) for own in _parts(extra)]
    if family.log_target if extra.log_target is None else extra.log_target:
        grid = [part if LOG_TARGET in part else {**part, LOG_TARGET: True} for part in grid]
    return Recipe(steps=steps, grid=grid, simpler={**family.simpler, **extra.simpler})


def expand(recipe: Recipe, family: str) -> list[dict[str, list[Any] | Range]]:
    """Return the grid as dictionaries of lists without repeats, or of ranges to draw from."""
    return [
        {name: axis_values(axis, f"model.{family}.grid.{name}") for name, axis in part.items()}
        for part in _parts(recipe)
    ]


def check_grids(config: Config) -> None:
    """Refuse a bad range, and a curve along a parameter that no grid has."""
    paths: set[str] = set()
    for name, family in config.model.items():
        for task in ("classification", "regression"):
            for part in expand(recipe_for(family, task), name):
                paths |= part.keys()
                for path in (path for path, axis in part.items() if isinstance(axis, Range)):
                    check_drawn_from(f"model.{name}.grid.{path}", config.search)
    curve = config.test.candidates
    if isinstance(curve, str) and not any(names_parameter(curve, path) for path in paths):
        raise UserError(
            f"test.candidates is {curve}: give a number of candidates, or a parameter of a grid. "
            + suggest(curve, sorted(paths))
        )


def names_parameter(name: str, path: str) -> bool:
    """Tell whether `name` is the parameter at `path`, in full (`clf__C`) or in short (`C`)."""
    return f"__{path}".endswith(f"__{name}")


def plain_value(value: Any) -> Any:
    """Return a grid's value as a number or a short text, to show and to store."""
    if isinstance(value, dict) and "_target_" in value:
        given = (f"{k}={plain_value(v)}" for k, v in value.items() if not k.startswith("_"))
        return f"{value['_target_'].rpartition('.')[2]}({', '.join(given)})"
    finite = not isinstance(value, float) or abs(value) < float("inf")
    return value if finite and not isinstance(value, dict | list) else str(value)


def _parts(recipe: Recipe) -> list[dict[str, Any]]:
    return (recipe.grid or [{}]) if isinstance(recipe.grid, list) else [recipe.grid]


def axis_values(axis: Any, setting: str) -> list[Any] | Range:
    if isinstance(axis, dict) and "_target_" not in axis and _RANGE_KEYS & set(axis):
        axis = _range(axis, setting)
    if isinstance(axis, Range):
        return axis
    values = axis if isinstance(axis, list) else [axis]
    if not values:
        raise UserError(f"{setting} is empty. Give it at least one value, or remove it.")
    return list({repr(value): value for value in values}.values())


def _range(spec: dict[str, Any], setting: str) -> list[Any] | Range:
    form = set(spec) if "step" in spec else set(spec) - {"log"}
    numbers = [spec[key] for key in form]
    if (
        form not in ({"from", "to", "step"}, {"from", "to", "count"}, {"from", "to"})
        or not all(type(number) in (int, float) and abs(number) < 1e300 for number in numbers)
        or spec["from"] > spec["to"]
        or spec.get("step", 1) <= 0
        or type(spec.get("count", 2)) is not int
        or spec.get("count", 2) < 2
        or (spec.get("log") and spec["from"] <= 0)
    ):
        raise UserError(
            f"{setting} is {spec}. A range rises, as in {{from: 1, to: 9, step: 2}} or "
            "{from: 0.01, to: 100.0, count: 5, log: true}; a log range starts above 0."
        )
    if form == {"from", "to"}:
        return Range(spec["from"], spec["to"], bool(spec.get("log")))
    # Decimal steps give 0.3 where floats give 0.30000000000000004, which can change the winner.
    low, high, step = (Decimal(str(spec.get(key, 1))) for key in ("from", "to", "step"))
    count = spec.get("count") or int((high - low) / step) + 1
    if count > MAX_CANDIDATES:
        raise UserError(f"{setting} has {count:,} values; the limit is {MAX_CANDIDATES:,}.")
    if "step" in spec:
        values = [low + step * i for i in range(count)]
    elif spec.get("log"):
        values = [low * (high / low) ** (Decimal(i) / (count - 1)) for i in range(count)]
    else:
        values = [low + (high - low) * i / (count - 1) for i in range(count)]
    whole = all(type(number) is int for number in numbers)
    return [round(value) if whole else float(f"{value:.12g}") for value in values]
