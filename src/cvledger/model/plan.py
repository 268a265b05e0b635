"""The candidates of a search: every point of some grids, or a sample of them."""

import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

from cvledger.config.grids import (
    MAX_CANDIDATES,
    Range,
    check_drawn_from,
    expand,
    plain_value,
    recipe_for,
)
from cvledger.config.objects import instantiate
from cvledger.config.schema import Family, SearchConfig
from cvledger.core.errors import UserError
from cvledger.core.evaluation import CandidateRecord
from cvledger.data.table import Table
from cvledger.engine.candidates import Candidate
from cvledger.model.families import build_pipeline, check_parameters, needs_tuple, settle
from cvledger.model.target import with_target
from cvledger.strategies.optuna import Point, Space

_MOST_REPEATS = 1000
"""After this many known candidates in a row, ranges are taken to hold no new one."""


@dataclass(frozen=True)
class Plan:
    """Two lists with one item for each candidate, in GridSearchCV's order within a family.

    Under Optuna they start empty, and the search draws from the `grids`.
    """

    candidates: list[Candidate]
    records: list[CandidateRecord]  # not yet scored
    simpler: dict[str, dict[str, str]]  # by family, as the settings state it
    grids: list["Grid"] = field(default_factory=list)

    @cached_property
    def values(self) -> list[dict[str, Any]]:
        return [record.params for record in self.records]

    def families(self) -> dict[str, int]:
        return Counter(candidate.family for candidate in self.candidates)

    def take(self, numbers: Sequence[int]) -> "Plan":
        chosen = [self.candidates[n] for n in numbers], [self.records[n] for n in numbers]
        return Plan(*chosen, self.simpler)


class Value(NamedTuple):
    """One value of a grid's axis: as settings describe it, as it is shown, and as it is used."""

    spec: Any
    plain: Any
    built: Any


@dataclass(frozen=True)
class Grid:
    """`steps` describes `base` as settings do, unless an `obstacle` stands in the way."""

    family: str
    base: Any
    axes: dict[str, list[Value] | Range]
    steps: dict[str, Any]
    obstacle: str | None = None
    rename: Callable[[Candidate, CandidateRecord], None] | None = None

    @property
    def space(self) -> Space:
        return {
            path: axis if isinstance(axis, Range) else [value.plain for value in axis]
            for path, axis in self.axes.items()
        }

    @cached_property
    def lengths(self) -> dict[str, int]:
        """The number of values on each axis that is a list."""
        return {path: len(axis) for path, axis in self.axes.items() if isinstance(axis, list)}

    def point_at(self, index: int) -> Point:
        point: Point = {}
        for path in sorted(self.lengths, reverse=True):
            index, point[path] = divmod(index, self.lengths[path])
        return point

    def draw(self, generator: random.Random) -> Point:
        return {
            path: axis.draw(generator)
            if isinstance(axis, Range)
            else generator.randrange(len(axis))
            for path, axis in sorted(self.axes.items())
        }

    def point_of(self, record: CandidateRecord) -> Point | None:
        """Return where a candidate lies, if it is one of this grid's."""
        if record.family != self.family or record.params.keys() != self.axes.keys():
            return None
        point: Point = {}
        for path, axis in self.space.items():
            value = record.params[path]
            if isinstance(axis, Range) and value in axis:
                point[path] = value
            elif not isinstance(axis, Range) and repr(value) in (shown := list(map(repr, axis))):
                point[path] = shown.index(repr(value))
            else:
                return None
        return point

    def candidate(self, at: Point) -> tuple[Candidate, CandidateRecord]:
        point = {
            path: Value(*[at[path]] * 3) if isinstance(axis, Range) else axis[int(at[path])]
            for path, axis in self.axes.items()
        }
        params = {path: value.plain for path, value in point.items()}
        spec = {"steps": self.steps, "grid": {path: [v.spec] for path, v in point.items()}}
        record = CandidateRecord(
            family=self.family,
            name=_name(self.family, params),
            params=params,
            spec=None if self.obstacle else spec,
            obstacle=self.obstacle,
            settings=repr([self.family, sorted(params.items())]),
        )
        built = {path: value.built for path, value in point.items()}
        candidate = with_target(Candidate(self.family, self.base, built))
        if self.rename:
            self.rename(candidate, record)
        return candidate, record


def make_plan(families: dict[str, Family], search: SearchConfig, train: Table) -> Plan:
    grids, simpler = [], {}
    for name, family in families.items():
        recipe = recipe_for(family, train.schema.task)
        base = build_pipeline(name, recipe, train, search.seed)
        simpler[name] = dict(recipe.simpler)
        for part in expand(recipe, name):
            check_parameters(name, base, part)
            axes = {
                path: axis(base, path, values, search.seed, _from_settings(name, path))
                for path, values in part.items()
            }
            grids.append(Grid(name, base, axes, recipe.steps))
    return plan_of(grids, search, simpler)


def _from_settings(family: str, path: str) -> Callable[[Any], Value]:
    setting = f"model.{family}.grid.{path}"
    return lambda spec: Value(spec, plain_value(spec), instantiate(spec, setting))


def axis(
    base: Any, path: str, given: list[Any] | Range, seed: int, read: Callable[[Any], Value]
) -> list[Value] | Range:
    """Return the values of one parameter, seeded and in the form that `base` takes."""
    if isinstance(given, Range):
        return given
    as_tuple, values = needs_tuple(base, path), []
    for value in map(read, given):
        built = settle(value.built, seed)
        if path.endswith("random_state") and built is None:
            built = seed
        built = tuple(built) if as_tuple and isinstance(built, list) else built
        values.append(value._replace(built=built))
    return values


def plan_of(grids: list[Grid], search: SearchConfig, simpler: dict[str, Any]) -> Plan:
    ranges = [(grid, path) for grid in grids for path in grid.axes if path not in grid.lengths]
    for grid, path in ranges:
        check_drawn_from(f"{grid.family}'s {path}", search)
    points: list[tuple[int, Point]] = []
    if search.strategy != "optuna":
        points = _drawn(grids, search) if ranges else _listed(grids, search)
    return _plan_at(points, grids, simpler)


def plan_behind(records: list[CandidateRecord], plan: Plan, search: SearchConfig) -> Plan:
    """Return the candidates of a finished search, from the `plan` that the settings give now."""
    changed = UserError("The settings have changed since the search. Run `dvc repro`.")
    if [(r.family, r.params) for r in records] == [(r.family, r.params) for r in plan.records]:
        return plan
    if search.strategy != "optuna" and not search.time_limit:
        raise changed
    points = []
    for record in records:
        places = ((number, grid.point_of(record)) for number, grid in enumerate(plan.grids))
        if not (found := [(number, point) for number, point in places if point is not None]):
            raise changed
        points.append(found[0])
    return _plan_at(points, plan.grids, plan.simpler)


def _plan_at(points: list[tuple[int, Point]], grids: list[Grid], simpler: dict[str, Any]) -> Plan:
    plan = Plan([], [], simpler, grids)
    for number, point in points:
        candidate, record = grids[number].candidate(point)
        plan.candidates.append(candidate)
        plan.records.append(record)
    return plan


def _listed(grids: list[Grid], search: SearchConfig) -> list[tuple[int, Point]]:
    points, starts = [], [0, *accumulate(prod(grid.lengths.values()) for grid in grids)]
    for index in _chosen(starts[-1], search):
        number = bisect_right(starts, index) - 1
        points.append((number, grids[number].point_at(index - starts[number])))
    return points


def _drawn(grids: list[Grid], search: SearchConfig) -> list[tuple[int, Point]]:
    """Draw a grid and then a point of it, as RandomizedSearchCV does, but no candidate twice."""
    count, generator, repeats = search.sample or 0, random.Random(search.seed), 0
    if count > MAX_CANDIDATES:
        raise UserError(f"search.sample is {count:,}; the limit is {MAX_CANDIDATES:,}. Lower it.")
    points: dict[str, tuple[int, Point]] = {}
    while len(points) < count and repeats < _MOST_REPEATS:
        number = generator.randrange(len(grids))
        drawn = number, grids[number].draw(generator)
        repeats = repeats + 1 if repr(drawn) in points else 0
        points[repr(drawn)] = drawn
    return sorted(points.values(), key=lambda drawn: drawn[0])


def _name(family: str, params: dict[str, Any]) -> str:
    short = [path.rpartition("__")[2] for path in params]
    names = short if len(set(short)) == len(short) else params
    listed = ", ".join(
        f"{name}={float(f'{value:.6g}') if isinstance(value, float) else value}"
        for name, value in zip(names, params.values(), strict=True)
    )
    return f"{family}({listed})" if listed else family


def _chosen(total: int, search: SearchConfig) -> list[int]:
    count = min(search.sample or total, total)
    if count > MAX_CANDIDATES:
        raise UserError(
            f"The grids give {count:,} candidates; the limit is {MAX_CANDIDATES:,}. "
            "Narrow them, or set search.sample to try a random few."
        )
    if count == total:
        return list(range(total))
    # One draw after another, so that a larger sample keeps the smaller one's candidates.
    draw = random.Random(search.seed)
    chosen: set[int] = set()
    while len(chosen) < count:
        chosen.add(draw.randrange(total))
    return sorted(chosen)
