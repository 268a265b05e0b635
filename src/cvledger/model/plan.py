"""The candidates of a search: every point of some grids, or a sample of them."""

import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

from cvledger.config.grids import MAX_CANDIDATES, expand, plain_value, recipe_for
from cvledger.config.objects import instantiate
from cvledger.config.schema import Family, SearchConfig
from cvledger.core.errors import UserError
from cvledger.core.evaluation import CandidateRecord
from cvledger.data.table import Table
from cvledger.engine.candidates import Candidate
from cvledger.model.families import build_pipeline, check_parameters, needs_tuple, settle
from cvledger.model.target import with_target


@dataclass(frozen=True)
class Plan:
    """Two lists with one item for each candidate, in GridSearchCV's order within a family."""

    candidates: list[Candidate]
    records: list[CandidateRecord]  # not yet scored
    simpler: dict[str, dict[str, str]]  # by family, as the settings state it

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
    axes: dict[str, list[Value]]
    steps: dict[str, Any]
    obstacle: str | None = None

    def size(self) -> int:
        return prod(map(len, self.axes.values()))

    def candidate(self, index: int) -> tuple[Candidate, CandidateRecord]:
        chosen = {}
        for path in sorted(self.axes, reverse=True):
            index, place = divmod(index, len(self.axes[path]))
            chosen[path] = self.axes[path][place]
        point = {path: chosen[path] for path in self.axes}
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
        return with_target(Candidate(self.family, self.base, built)), record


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
    base: Any, path: str, given: list[Any], seed: int, read: Callable[[Any], Value]
) -> list[Value]:
    """Return the values of one parameter, seeded and in the form that `base` takes."""
    as_tuple, values = needs_tuple(base, path), []
    for value in map(read, given):
        built = settle(value.built, seed)
        if path.endswith("random_state") and built is None:
            built = seed
        built = tuple(built) if as_tuple and isinstance(built, list) else built
        values.append(value._replace(built=built))
    return values


def plan_of(grids: list[Grid], search: SearchConfig, simpler: dict[str, Any]) -> Plan:
    plan = Plan([], [], simpler)
    starts = [0, *accumulate(grid.size() for grid in grids)]
    for index in _chosen(starts[-1], search):
        number = bisect_right(starts, index) - 1
        candidate, record = grids[number].candidate(index - starts[number])
        plan.candidates.append(candidate)
        plan.records.append(record)
    return plan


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
