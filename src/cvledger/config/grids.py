"""A grid's axes: lists, single values and ranges."""

from decimal import Decimal
from typing import Any

from cvledger.config.schema import Config, Family, Recipe
from cvledger.core.errors import UserError, suggest

MAX_CANDIDATES = 100_000
LOG_TARGET = "log_target"
"""The one axis that is no parameter of a step."""
_RANGE_KEYS = {"from", "to", "step", "count", "log"}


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


def expand(recipe: Recipe, family: str) -> list[dict[str, list[Any]]]:
    """Return the grid as GridSearchCV takes it: dictionaries of lists, without repeats."""
    return [
        {name: axis_values(axis, f"model.{family}.grid.{name}") for name, axis in part.items()}
        for part in _parts(recipe)
    ]


def check_grids(config: Config) -> None:
    """Refuse a bad range, and a curve along a parameter that no grid has."""
    paths = {
        path
        for name, family in config.model.items()
        for task in ("classification", "regression")
        for part in expand(recipe_for(family, task), name)
        for path in part
    }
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


def axis_values(axis: Any, setting: str) -> list[Any]:
    if isinstance(axis, dict) and "_target_" not in axis and _RANGE_KEYS & set(axis):
        axis = _range(axis, setting)
    values = axis if isinstance(axis, list) else [axis]
    if not values:
        raise UserError(f"{setting} is empty. Give it at least one value, or remove it.")
    return list({repr(value): value for value in values}.values())


def _range(spec: dict[str, Any], setting: str) -> list[Any]:
    form = set(spec) - {"log"} if "count" in spec else set(spec)
    numbers = [spec[key] for key in form]
    if (
        form not in ({"from", "to", "step"}, {"from", "to", "count"})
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
