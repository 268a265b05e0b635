"""An estimator as data: a specification that Hydra rebuilds, a short name, and its parameters."""

import enum
import inspect
import math
import re
import sys
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.frozen import FrozenEstimator

from cvledger.core.errors import UserError
from cvledger.model.trust import LIBRARIES, check_trusted

__all__ = ["NotRebuildable", "check_trusted", "name_of", "params_of", "to_spec", "with_output"]

_NOT_IN_NAME = {"random_state", "n_jobs", "verbose", "verbosity"}
_NAME_LENGTH = 200
# Their public names exist only after an import from sklearn.experimental.
_EXPERIMENTAL = {"IterativeImputer", "HalvingGridSearchCV", "HalvingRandomSearchCV"}


class NotRebuildable(UserError):
    """A value that another process could not build from a description."""


def to_spec(value: Any) -> Any:
    """Return JSON data from which `config.objects.instantiate` builds an equal, unfitted value.

    Parameters at their defaults are left out. The result also passes through YAML and Hydra's
    composition unchanged.
    """
    if isinstance(value, enum.Enum):
        return _reference(f"{_import_name(type(value))}.{value.name}")
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else _call("builtins.float", repr(value))
    if isinstance(value, str):
        # Hydra reads `${` as the start of a reference and `???` as a missing value.
        pieces = ["?", "??"] if value == "???" else re.split(r"(?<=\$)(?=\{)", value)
        return _call("builtins.str.join", "", pieces) if len(pieces) > 1 else value
    if isinstance(value, list):
        return [to_spec(item) for item in value]
    if isinstance(value, dict):
        if all(isinstance(key, str) and key.isidentifier() and key[0] != "_" for key in value):
            return {str(key): to_spec(item) for key, item in value.items()}
        return _call("builtins.dict", [[to_spec(k), to_spec(v)] for k, v in value.items()])
    if _is_estimator(value):
        return _estimator_spec(value)
    if isinstance(value, partial):
        spec = {"_target_": _import_name(value.func), "_partial_": True}
        positional = {"_args_": to_spec(list(value.args))} if value.args else {}
        return spec | positional | {name: to_spec(v) for name, v in value.keywords.items()}
    if inspect.isroutine(value) or isinstance(value, type | np.ufunc):
        return _reference(_import_name(value))
    return _value_spec(value) or _object_spec(value)


def with_output(estimator: Any, transform: str) -> Any:
    """Repeat `set_output` on one estimator. The method itself would also change its parts."""
    estimator._sklearn_output_config = {"transform": transform}
    return estimator


def name_of(estimator: Any) -> str:
    """Return a name such as `StandardScaler > LogisticRegression(C=0.1)`."""
    name = _shown(estimator)
    if len(name) > _NAME_LENGTH and _is_pipeline(estimator):  # The last step says the most.
        *earlier, last = (step for _, step in estimator.steps if _is_estimator(step))
        name = " > ".join([*(type(step).__name__ for step in earlier), _shown(last)])
    return name if len(name) <= _NAME_LENGTH else name[: _NAME_LENGTH - 3] + "..."


def params_of(estimator: Any) -> dict[str, Any]:
    """Return the parameters that differ from their defaults, by path, as plain values."""
    return dict(_flattened(estimator, ""))


def _flattened(estimator: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in _chosen_params(estimator).items():
        for path, part, *_ in value if _are_named_parts(value) else [(name, value)]:
            if _is_estimator(part):
                yield prefix + path, type(part).__name__
                yield from _flattened(part, f"{prefix}{path}__")
                continue
            plain = part.item() if isinstance(part, np.number | np.bool_ | np.str_) else part
            is_plain = plain is None or type(plain) in (bool, int, str)
            is_finite = type(plain) is float and math.isfinite(plain)
            yield prefix + path, plain if is_plain or is_finite else _shown(plain)


def _shown(value: Any) -> str:
    if _is_pipeline(value):
        return " > ".join(_shown(step) for _, step in value.steps if _is_estimator(step))
    if _is_estimator(value):
        chosen = _chosen_params(value).items()
        inside = ", ".join(f"{k}={_shown(v)}" for k, v in chosen if k not in _NOT_IN_NAME)
        return type(value).__name__ + (f"({inside})" if inside else "")
    if _are_named_parts(value):
        return f"[{', '.join(_shown(part[1]) for part in value)}]"
    if isinstance(value, np.ndarray | np.generic):
        return _shown(value.tolist()) if value.size <= 20 else f"array{value.shape}"
    if isinstance(value, float):
        return f"{value:.4g}" if len(repr(value)) > 8 else repr(value)
    if isinstance(value, partial):
        return _shown(value.func)
    if callable(value):
        return str(getattr(value, "__name__", type(value).__name__))
    return re.sub(r" at 0x[0-9a-fA-F]+|\n\s*", "", repr(value))


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _is_pipeline(value: Any) -> bool:
    return _is_estimator(value) and _are_named_parts(getattr(value, "steps", None))


def _are_named_parts(value: Any) -> bool:
    """Tell whether this is a list of (name, estimator, ...), such as a pipeline's steps."""
    return (
        isinstance(value, list | tuple)
        and all(isinstance(p, list | tuple) and p[1:] and isinstance(p[0], str) for p in value)
        and any(_is_estimator(part[1]) for part in value)
    )


def _chosen_params(estimator: Any) -> dict[str, Any]:
    params = estimator.get_params(deep=False)
    if _package(type(estimator)) in ("sklearn", "imblearn"):
        params.pop("memory", None)  # A cache folder of this machine, without effect on results.
    return _without_defaults(type(estimator), params)


def _without_defaults(kind: Any, params: dict[str, Any]) -> dict[str, Any]:
    defaults = _defaults(kind)

    def is_default(value: Any, default: Any) -> bool:  # Unlike `==`, repr tells 1 from 1.0.
        plain = type(value) is type(default) and isinstance(value, int | float | str | tuple)
        return value is default or (plain and repr(value) == repr(default))

    empty = inspect.Parameter.empty
    return {k: v for k, v in params.items() if not is_default(v, defaults.get(k, empty))}


@lru_cache(maxsize=1024)
def _defaults(kind: Any) -> dict[str, Any]:
    """Return the constructor's defaults. XGBoost's classes pass `**kwargs` on to their parents."""
    found: dict[str, Any] = {}
    for owner in kind.__mro__[:-1]:
        if "__init__" not in vars(owner):
            continue
        parameters = list(inspect.signature(owner.__init__).parameters.values())[1:]
        named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        found = {p.name: p.default for p in named} | found
        if len(named) == len(parameters) or _package(owner) not in LIBRARIES:
            break
    return found


def _estimator_spec(estimator: Any) -> dict[str, Any]:
    if isinstance(estimator, FrozenEstimator):
        raise NotRebuildable(
            "FrozenEstimator holds a fitted model, which settings cannot describe. "
            "Move it to an estimator class in src/ that loads it from a file."
        )
    spec = _constructed(type(estimator), _chosen_params(estimator))
    output = getattr(estimator, "_sklearn_output_config", {}).get("transform")
    if output is None and isinstance(estimator, TransformerMixin):
        output = get_config()["transform_output"]
    if output in (None, "default"):
        return spec
    return {"_target_": f"{__name__}.with_output", "estimator": spec, "transform": output}


def _constructed(kind: type, params: dict[str, Any]) -> dict[str, Any]:
    return {"_target_": _import_name(kind)} | {k: to_spec(v) for k, v in params.items()}


def _value_spec(value: Any) -> dict[str, Any] | None:
    """Describe the containers and values of Python, NumPy and pandas that JSON lacks."""
    if type(value) is tuple:
        return _call("builtins.tuple", to_spec(list(value)))
    if type(value) in (set, frozenset):
        return _call(f"builtins.{type(value).__name__}", to_spec(sorted(value, key=repr)))
    if isinstance(value, slice | range):
        ends = to_spec([value.start, value.stop, value.step])
        return _call(f"builtins.{type(value).__name__}", *ends)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufUO":
        return _call("numpy.array", to_spec(value.tolist()), str(value.dtype))
    if isinstance(value, np.dtype):
        return _call("numpy.dtype", str(value))
    if isinstance(value, pd.Index):
        return _call("pandas.Index", to_spec(value.tolist()))
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return _call(f"pandas.{type(value).__name__}", value.isoformat())
    if value is pd.NA:
        return _reference("pandas.NA")
    if isinstance(value, re.Pattern):
        return _call("re.compile", to_spec(value.pattern), value.flags)
    if isinstance(value, PurePath):
        return _call("pathlib.Path", to_spec(value.as_posix()))
    return None


def _object_spec(value: Any) -> dict[str, Any]:
    """Describe an object that holds just its constructor's arguments, such as a splitter."""
    kind: Any = type(value)
    state = dict(getattr(value, "__dict__", {}))
    if _package(kind) == "sklearn" and "_score_func" in state:
        options = {"greater_is_better": value._sign > 0, "response_method": value._response_method}
        arguments = {"score_func": value._score_func, **options, **value._kwargs}
        return {"_target_": "sklearn.metrics.make_scorer", **to_spec(arguments)}
    names = _defaults(kind).keys()
    if _package(kind) == "sklearn" and hasattr(value, "get_n_splits"):
        state |= state.get("cvargs", {})
        state = {name: state[name] for name in names if name in state}
    if hasattr(value, "__dict__") and state.keys() == names and _package(kind) != "builtins":
        return _constructed(kind, _without_defaults(kind, state))
    if isinstance(value, np.random.RandomState | np.random.Generator):
        raise NotRebuildable(
            "A random generator changes with each use, so settings cannot describe it. "
            "Give random_state a whole number."
        )
    raise NotRebuildable(
        f"A parameter holds a {kind.__name__}, which settings cannot describe. Move the code "
        "that makes it to a function or an estimator class in src/, and use that."
    )


def _call(target: str, *arguments: Any) -> dict[str, Any]:
    return {"_target_": target, "_args_": list(arguments)}


def _reference(name: str) -> dict[str, Any]:
    return {"_target_": "hydra.utils.get_object", "path": name}


def _package(code: Any) -> str:
    return str(code.__module__).partition(".")[0]


def _import_name(code: Any) -> str:
    """Return the dotted name under which another process finds a class or a function."""
    name = getattr(code, "__qualname__", None) or getattr(code, "__name__", type(code).__name__)
    module = getattr(getattr(code, "__objclass__", code), "__module__", None)
    if module is None or isinstance(code, np.ufunc):
        homes = ["numpy", "scipy.special", "builtins"]
    elif module.partition(".")[0] in LIBRARIES and name not in _EXPERIMENTAL:
        parts = module.split(".")  # The shortest name is the public one, which outlives upgrades.
        homes = [".".join(parts[:end]) for end in range(1, len(parts) + 1)]
    else:
        homes = [] if module in ("__main__", "__mp_main__") else [module]
    for home in homes:
        found: Any = sys.modules.get(home)
        for part in name.split("."):
            found = getattr(found, "__dict__", {}).get(part)
        if getattr(found, "__func__", found) is getattr(code, "__func__", code) and (
            not inspect.ismethod(code) or isinstance(code.__self__, type)
        ):
            return f"{home}.{name}"
    if "<lambda>" in name:
        what = "A lambda has no name that another process could import. Move it, as a function,"
    elif not homes:
        what = f"{name} is defined in a notebook cell or a script. Move it"
    else:
        what = f"{name} cannot be imported from {module} as it is now. Move it"
    raise NotRebuildable(f"{what} to the top level of a module in src/, and import it from there.")
