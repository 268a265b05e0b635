"""The candidates that the settings ask for."""

import random
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate
from math import prod
from pathlib import Path
from typing import Any

from cvledger.config.grids import MAX_CANDIDATES, expand, recipe_for
from cvledger.config.objects import instantiate, modules_named
from cvledger.config.schema import Family, SearchConfig
from cvledger.core.code import code_digest
from cvledger.core.errors import UserError
from cvledger.data.table import Table
from cvledger.engine.candidates import Candidate
from cvledger.model.families import build_pipeline, check_parameters, needs_tuple, settle
from cvledger.model.identity import CandidateKeys


@dataclass(frozen=True)
class Plan:
    """Parallel lists with one item for each candidate, in GridSearchCV's order within a family."""

    candidates: list[Candidate]
    keys: list[str]
    values: list[dict[str, Any]]  # the parameters as plain values, to show and to store
    simpler: dict[str, dict[str, str]]  # by family, as the settings state it

    def families(self) -> dict[str, int]:
        return Counter(candidate.family for candidate in self.candidates)


@dataclass(frozen=True)
class _Grid:
    family: str
    base: Any
    keys: CandidateKeys
    axes: dict[str, list[tuple[Any, Any]]]  # each value as (plain, built)

    def size(self) -> int:
        return prod(map(len, self.axes.values()))

    def point(self, index: int) -> dict[str, tuple[Any, Any]]:
        chosen = {}
        for path in sorted(self.axes, reverse=True):
            index, place = divmod(index, len(self.axes[path]))
            chosen[path] = self.axes[path][place]
        return {path: chosen[path] for path in self.axes}


def make_plan(families: dict[str, Family], search: SearchConfig, train: Table) -> Plan:
    plan = Plan([], [], [], {})
    grids = []
    for name, family in families.items():
        recipe = recipe_for(family, train.schema.task)
        base = build_pipeline(name, recipe, train, search.seed)
        code = code_digest(modules_named(recipe.model_dump()), source_folder=Path("src"))
        keys = CandidateKeys(base, code)
        plan.simpler[name] = dict(recipe.simpler)
        for part in expand(recipe, name):
            check_parameters(name, base, part)
            axes = {path: _axis(name, base, path, part[path], search.seed) for path in part}
            grids.append(_Grid(name, base, keys, axes))
    starts = [0, *accumulate(grid.size() for grid in grids)]
    for index in _chosen(starts[-1], search):
        number = bisect_right(starts, index) - 1
        grid = grids[number]
        point = grid.point(index - starts[number])
        params = {path: built for path, (_, built) in point.items()}
        plan.candidates.append(Candidate(grid.family, grid.base, params))
        plan.keys.append(grid.keys.of(params))
        plan.values.append({path: plain for path, (plain, _) in point.items()})
    return plan


def _axis(family: str, base: Any, path: str, values: list[Any], seed: int) -> list[tuple[Any, Any]]:
    as_tuple = needs_tuple(base, path)
    axis = []
    for value in values:
        built = settle(instantiate(value, f"model.{family}.grid.{path}"), seed)
        if path.endswith("random_state") and built is None:
            built = seed
        axis.append(
            (_plain(value), tuple(built) if as_tuple and isinstance(built, list) else built)
        )
    return axis


def _plain(value: Any) -> Any:
    if isinstance(value, dict) and "_target_" in value:
        rest = ", ".join(f"{k}={_plain(v)}" for k, v in value.items() if not k.startswith("_"))
        return f"{value['_target_'].rpartition('.')[2]}({rest})"
    finite = not isinstance(value, float) or abs(value) < float("inf")
    return value if finite and not isinstance(value, dict | list) else str(value)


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
