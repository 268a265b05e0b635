"""The planner: candidates become chains of steps, and fits become tasks that share work."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from cvledger.engine import traits
from cvledger.engine.candidates import Candidate, configure
from cvledger.engine.fingerprint import Fingerprinter
from cvledger.engine.shortcuts.sizes import size_shortcut


@dataclass(frozen=True)
class Step:
    """An unfitted estimator. Steps with one `key` give one result on one input."""

    name: str
    estimator: Any
    key: str
    modules: frozenset[str]
    seeded: bool
    read_only: bool
    """Known code that leaves dense input as it found it."""
    series: str | None
    """Equal for steps that one fit can serve."""

    def fresh(self) -> Any:
        """Return a clone. If it holds only scalars, a shallow copy is one, and far quicker."""
        if self.read_only and all(
            v is None or np.isscalar(v) for v in vars(self.estimator).values()
        ):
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

    @property
    def seeded(self) -> bool:
        return all(step.seeded for step in self.steps)


@dataclass(frozen=True)
class Task:
    """Candidates that one fit of the last step serves, on one fold."""

    fold: int
    candidates: tuple[int, ...]


class Planner:
    """Builds each distinct step once, however many candidates have it."""

    def __init__(self, *, share: bool = True) -> None:
        self._share = share
        self._fingerprint = Fingerprinter()
        self._steps: dict[tuple[int, str, str], Step | None] = {}
        self._pairwise: dict[str, bool] = {}

    def chains(self, candidates: Sequence[Candidate]) -> list[StepChain]:
        return [self._split(candidate) or self._unsplit(candidate) for candidate in candidates]

    def _unsplit(self, candidate: Candidate) -> StepChain:
        whole = candidate.build()
        return self._recipe(whole, [self._describe("", whole)])

    def _recipe(self, whole: Any, steps: list[Step]) -> StepChain:
        first = f"{steps[0].name} {steps[0].key}"
        if first not in self._pairwise:
            has_tags = hasattr(whole, "__sklearn_tags__")
            self._pairwise[first] = has_tags and get_tags(whole).input_tags.pairwise
        return StepChain(whole, tuple(steps), self._pairwise[first])

    def _split(self, candidate: Candidate) -> StepChain | None:
        base = candidate.base
        if not (self._share and traits.is_pipeline(base)) or base.transform_input is not None:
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
        return self._recipe(whole, [step for step in steps.values() if step])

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
        found = self._fingerprint(name, estimator)
        seeded = traits.is_seeded(estimator)
        read_only = traits.is_core(found.modules) and not traits.asks_for_no_copy(estimator)
        series = None
        if self._share and seeded and read_only and (shortcut := size_shortcut(estimator)):
            others = estimator.get_params(deep=False) | {shortcut.parameter: None}
            series = self._fingerprint(name, type(estimator), others).key
        return Step(name, estimator, found.key, found.modules, seeded, read_only, series)


def make_tasks(chains: Sequence[StepChain], missing: Iterable[tuple[int, list[int]]]) -> list[Task]:
    """Order the fits of each (fold, candidates) so that neighbours share the most steps."""
    return [
        Task(fold, group)
        for fold, candidates in missing
        for group in _groups(chains, candidates, depth=0)
    ]


def _groups(
    chains: Sequence[StepChain], candidates: list[int], depth: int
) -> Iterator[tuple[int, ...]]:
    branches: dict[tuple[bool, str | int], list[int]] = {}
    for index in candidates:
        chain = chains[index]
        step = chain.steps[depth]
        is_last = depth == len(chain.steps) - 1
        shared = (step.series or index) if is_last else step.key
        branches.setdefault((is_last, shared), []).append(index)
    for (is_last, _), members in branches.items():
        if is_last:
            yield tuple(members)
        else:
            yield from _groups(chains, members, depth + 1)
