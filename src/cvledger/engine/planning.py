"""Candidates become chains of steps, and fits become tasks that share work."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from cvledger.engine.boosters import library_of
from cvledger.engine.candidates import Candidate, configure
from cvledger.engine.fingerprint import Fingerprinter
from cvledger.engine.shortcuts.sizes import size_shortcut
from cvledger.engine.stopping import final_booster
from cvledger.engine.traits import Traits, is_pipeline, traits_of


@dataclass(frozen=True)
class Step(Traits):
    """An unfitted estimator. Within a search, steps with one `key` do the same to one input."""

    name: str
    """Its name in the pipeline, or "" for a candidate that is fitted whole."""
    estimator: Any
    key: str
    modules: frozenset[str]
    size_group: str | None = None
    """Equal for steps that differ only in a size, so that a fit of the largest serves them all."""

    def fresh(self) -> Any:
        """Return a clone. If it holds only scalars, a shallow copy is one, and far quicker."""
        settings = getattr(self.estimator, "__dict__", {}).values()
        if self.read_only and all(value is None or np.isscalar(value) for value in settings):
            return copy.copy(self.estimator)
        return clone(self.estimator)


@dataclass(frozen=True)
class StepChain:
    """A candidate as its steps. `whole` is never fitted itself, for it shares their estimators."""

    whole: Any
    steps: tuple[Step, ...]
    pairwise: bool

    @property
    def is_split(self) -> bool:
        return self.steps[-1].estimator is not self.whole

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(step.key for step in self.steps)

    @cached_property
    def classes(self) -> tuple[type, ...]:
        return tuple(type(step.estimator) for step in self.steps)

    @cached_property
    def own_depth(self) -> int:
        """The number of steps up to the last one that runs the user's own code."""
        return max((at for at, step in enumerate(self.steps, 1) if step.own_code), default=0)

    def as_one_step(self) -> Step:
        return Step(
            own_code=self.own_depth > 0,
            read_only=all(step.read_only for step in self.steps),
            seeded=all(step.seeded for step in self.steps),
            may_draw=any(step.may_draw for step in self.steps),
            name="",
            estimator=self.whole,
            key=" ".join(self.keys),
            modules=frozenset().union(*(step.modules for step in self.steps)),
        )


def make_chains(candidates: Sequence[Candidate], *, share: bool = True) -> list[StepChain]:
    """Split pipelines into their steps, unless each must be fitted whole."""
    builder = _ChainBuilder(share)
    return [builder.split(candidate) or builder.unsplit(candidate) for candidate in candidates]


class _ChainBuilder:
    """Builds each distinct step once, however many candidates have it."""

    def __init__(self, share: bool) -> None:
        self._share = share
        self._fingerprint = Fingerprinter()
        self._steps: dict[tuple[int, str, str], Step | None] = {}
        self._pairwise: dict[str, bool] = {}

    def unsplit(self, candidate: Candidate) -> StepChain:
        whole = candidate.build()
        return self._chain(whole, [self._describe("", whole)])

    def split(self, candidate: Candidate) -> StepChain | None:
        base = candidate.base
        if not (self._share and is_pipeline(base)) or base.transform_input is not None:
            return None
        params: dict[str, dict[str, Any]] = {name: {} for name, _ in base.steps}
        for path, value in candidate.params.items():
            name, _, rest = path.partition("__")
            if name not in params:
                return None
            params[name][rest] = value
        steps = {name: self._step(name, step, params[name]) for name, step in base.steps}
        whole = copy.copy(base)
        whole.steps = [(name, s.estimator if s else "passthrough") for name, s in steps.items()]
        if len(steps) != len(base.steps) or not steps or steps[base.steps[-1][0]] is None:
            return None
        try:
            whole._validate_steps()
        except (TypeError, ValueError):
            return None
        return self._chain(whole, [step for step in steps.values() if step])

    def _chain(self, whole: Any, steps: list[Step]) -> StepChain:
        if (first := steps[0].key) not in self._pairwise:
            has_tags = hasattr(whole, "__sklearn_tags__")
            self._pairwise[first] = has_tags and get_tags(whole).input_tags.pairwise
        return StepChain(whole, tuple(steps), self._pairwise[first])

    def _step(self, name: str, original: Any, params: dict[str, Any]) -> Step | None:
        known = id(original), name, self._fingerprint(params).key
        if known not in self._steps:
            estimator = params.pop("", original)
            if not params and (estimator is None or estimator == "passthrough"):
                self._steps[known] = None
            else:
                built = configure(estimator, params) if params else clone(estimator, safe=False)
                self._steps[known] = self._describe(name, built)
        return self._steps[known]

    def _describe(self, name: str, estimator: Any) -> Step:
        found, traits, group = self._fingerprint(name, estimator), traits_of(estimator), None
        # CatBoost changes no input, but it locks some arrays, and so still gets a copy.
        is_catboost = library_of(final_booster(estimator)) == "catboost" and not traits.own_code
        can_share = self._share and traits.seeded and (traits.read_only or is_catboost)
        if can_share and (shortcut := size_shortcut(estimator)):
            group = self._fingerprint(name, shortcut.group_of(estimator)).key
        return Step(
            **vars(traits),
            name=name,
            estimator=estimator,
            key=found.key,
            modules=found.modules,
            size_group=group,
        )


@dataclass(frozen=True)
class Call:
    """One call of a collector: its number from 0, and scikit-learn's configuration at the time."""

    number: int
    config: dict[str, Any]
    cached: bool


@dataclass(frozen=True, eq=False, slots=True)
class Task:
    """Candidates that one fit of the last step serves, on one fold."""

    call: Call
    fold: int
    candidates: tuple[int, ...]
    chains: tuple[StepChain, ...]
    recurs: bool
    """Whether the last step also follows other steps, which might give the same table."""
    own_output: str | None
    """The cache has these fits, if the user's own steps give tables with this digest again."""


def make_tasks(
    call: Call, chains: Sequence[StepChain], missing: Mapping[int, Mapping[int, str | None]]
) -> list[Task]:
    """Order the fits so that neighbours share the most steps.

    `missing` maps each fold to its candidates, and each of those to its `Task.own_output`.
    """
    prefixes = defaultdict(set)
    for chain in chains:
        prefixes[chain.keys[-1]].add(chain.keys[:-1])
    tasks = []
    for fold, digests in missing.items():
        for group in _groups(chains, list(digests), digests, depth=0):
            members = tuple(chains[candidate] for candidate in group)
            recurs = len(prefixes[members[0].keys[-1]]) > 1
            tasks.append(Task(call, fold, group, members, recurs, digests[group[0]]))
    return tasks


def _groups(
    chains: Sequence[StepChain],
    candidates: list[int],
    digests: Mapping[int, str | None],
    depth: int,
) -> Iterator[tuple[int, ...]]:
    branches: dict[tuple[bool, Any], list[int]] = {}
    for index in candidates:
        steps = chains[index].steps
        is_last = depth == len(steps) - 1
        shared = (steps[-1].size_group or index, digests[index]) if is_last else steps[depth].key
        branches.setdefault((is_last, shared), []).append(index)
    for (is_last, _), members in branches.items():
        if is_last:
            yield tuple(members)
        else:
            yield from _groups(chains, members, digests, depth + 1)
