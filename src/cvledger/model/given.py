"""A plan for an estimator and a grid that are given as Python objects.

They are treated as the same steps in conf/model/ would be, so that both give the same try.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import clone

from cvledger.config.grids import LOG_TARGET, Range, axis_values, plain_value
from cvledger.config.schema import SearchConfig
from cvledger.core.errors import UserError
from cvledger.core.evaluation import CandidateRecord
from cvledger.data.table import Table
from cvledger.engine.candidates import Candidate, configure
from cvledger.engine.traits import is_pipeline
from cvledger.model.families import assemble, check_parameters, clonable, settle
from cvledger.model.plan import Grid, Plan, Value, axis, plan_of
from cvledger.model.spec import NotRebuildable, name_of, params_of, to_spec

_LAST = "clf"  # the name of the one step of an estimator that is no pipeline


def plan_for(
    estimator: Any, grid: Any, search: SearchConfig, train: Table, *, encode: bool = True
) -> Plan:
    """Return the candidates. With `encode`, steps that could not read the table get a first one."""
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise UserError(
            f"{estimator!r} is not an estimator. Give an object with `fit` and `get_params`, such "
            "as LogisticRegression(), or pass its predictions to `record`."
        )
    own = settle(clone(clonable(estimator)), search.seed)
    weights = {k: v for k, v in own.get_params().items() if k.endswith("class_weight")}
    own.set_params(**{path: _by_code(path, value, train) for path, value in weights.items()})
    steps, prefix = (own.steps, "") if is_pipeline(own) else ([(_LAST, own)], f"{_LAST}__")
    family = type(steps[-1][1]).__name__
    base = assemble(family, steps, train, search.seed, encode=encode)

    if not grid and encode and _begins_with_added_step(family, steps, train, search.seed):
        own = own[1:]  # `Try.estimator` comes back with that step, and is still the same try.

    obstacles: list[str] = []

    def described(value: Any) -> Any:
        try:
            return to_spec(value)
        except NotRebuildable as error:
            obstacles.append(str(error))
            return getattr(value, "__name__", type(value).__name__)

    def read(value: Any) -> Value:
        spec = described(value)
        shown = name_of(value) if hasattr(value, "get_params") else plain_value(spec)
        is_list = isinstance(value, tuple | list)
        return Value(spec, str(value) if is_list else shown, clone(value, safe=False))

    def rename(candidate: Candidate, record: CandidateRecord) -> None:
        if record.params.get(LOG_TARGET):
            record.settings = name_of(candidate.build())
            return
        params = {path.removeprefix(prefix): value for path, value in candidate.params.items()}
        record.settings = name_of(configure(own, params) if params else own)
        if not record.params:
            record.name, record.params = record.settings, params_of(own)

    spec, grids = {name: described(step) for name, step in steps}, []
    for part in _parts(grid):
        given = {
            ("" if path == LOG_TARGET else prefix) + path: _values(path, values, train)
            for path, values in part.items()
        }
        if given:
            check_parameters(family, base, given)
        axes = {path: axis(base, path, v, search.seed, read) for path, v in given.items()}
        grids.append(Grid(family, base, axes, spec, next(iter(obstacles), None), rename))
    return plan_of(grids, search, {family: {}})


def _begins_with_added_step(
    family: str, steps: list[tuple[str, Any]], train: Table, seed: int
) -> bool:
    """Tell whether the first step is the one that the others would be given."""
    if len(steps) < 2 or steps[0][0] not in ("features", "join"):
        return False
    try:
        added = assemble(family, steps[1:], train, seed).steps
    except UserError:
        return False
    return len(added) == len(steps) and params_of(added[0][1]) == params_of(steps[0][1])


def _parts(grid: Any) -> list[Mapping[str, Any]]:
    parts = list(grid) if isinstance(grid, list | tuple) else [grid]
    if not parts or not all(isinstance(part, Mapping) for part in parts):
        raise UserError(
            f"The grid is {grid!r}. Give a dictionary from parameters to lists of values, or a "
            "list of such dictionaries, as for GridSearchCV."
        )
    return parts


def _values(path: str, given: Any, train: Table) -> list[Any] | Range:
    """Read an axis. It may be any sequence, or a range as settings write them."""
    if isinstance(given, Mapping):
        given = axis_values(dict(given), f"The grid's {path}")
    if isinstance(given, Range):
        return given
    if isinstance(given, str) or not isinstance(given, Iterable) or not (values := list(given)):
        raise UserError(f"The grid's {path} is {given!r}. Give a list of one or more values.")
    return [_by_code(path, value, train) for value in values]


def _by_code(path: str, value: Any, train: Table) -> Any:
    """Estimators see classes as 0, 1, …, so weights by label are rewritten for those."""
    codes = {label: code for code, label in enumerate(train.schema.labels)}
    if path.endswith("class_weight") and isinstance(value, dict) and value.keys() <= codes.keys():
        return {codes[label]: weight for label, weight in value.items()}
    return value
