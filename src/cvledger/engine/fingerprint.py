"""Digests of estimators and data.

A class or a function stands for its name and its library's version. That determines a library's
code, but not the user's own, so nothing that own code gave may be reused by its digest beyond one
search (see `reuse`). Whatever cannot be read gets a random digest, so it is never shared.
"""

import hashlib
import sys
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

CORE = frozenset({"builtins", "numpy", "scipy", "pandas", "sklearn"})
SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes, range, slice})
_HOLD_DATA = CORE | sys.stdlib_module_names | {"dateutil", "polars", "pyarrow", "pytz"}
_CARRIED = ("_sklearn_output_config", "_metadata_request")
"""What a clone takes along beside the parameters."""


@dataclass(frozen=True)
class Fingerprint:
    key: str
    modules: frozenset[str]
    """Where the classes and functions that it holds come from."""


class Fingerprinter:
    """Tells apart all classes and functions that it is shown. Each search needs its own."""

    def __init__(self) -> None:
        self._code: dict[Any, Fingerprint] = {}
        self._namesakes: Counter[str] = Counter()

    def __call__(self, *values: Any) -> Fingerprint:
        state = hashlib.sha256()
        modules: set[str] = set()
        try:
            for piece in self._pieces(values, modules):
                content = piece.encode(errors="surrogatepass") if isinstance(piece, str) else piece
                state.update(b"%d:" % len(content))
                state.update(content)
        except Exception:
            return Fingerprint(uuid.uuid4().hex, frozenset({*modules, "__main__"}))
        return Fingerprint(state.hexdigest()[:32], frozenset(modules))

    def _pieces(self, value: Any, modules: set[str]) -> Iterator[Any]:
        kind = type(value)
        if kind in SCALARS:
            yield f"{kind.__name__} {value if kind is str else repr(value)}"
        elif kind is list and set(map(type, value)) == {str}:
            yield from (f"texts {list(map(len, value))}", "".join(value))
        elif kind in (list, tuple):
            yield f"{kind.__name__} {len(value)}"
            for item in value:
                yield from self._pieces(item, modules)
        elif kind is np.ndarray and not value.dtype.hasobject:
            by_column = value.flags.f_contiguous and not value.flags.c_contiguous
            yield f"array {value.dtype} {value.shape} {by_column}"
            yield np.ravel(value.T if by_column else value).view(np.uint8)
        elif isinstance(value, type | FunctionType | ModuleType):
            found = self._of_code(value)
            modules |= found.modules
            yield found.key
        elif kind in (set, frozenset):
            members = [self(member) for member in value]
            modules.update(*(member.modules for member in members))
            yield f"set {sorted(member.key for member in members)}"
        else:
            yield kind.__name__
            yield from self._pieces(_contents(value), modules)

    def _of_code(self, code: Any) -> Fingerprint:
        if code not in self._code:
            is_module = isinstance(code, ModuleType)
            module = (code.__name__ if is_module else code.__module__) or "__main__"
            # A wrapper takes the __module__ of what it wraps, but keeps its globals.
            is_function = isinstance(code, FunctionType)
            home = code.__globals__.get("__name__", "__main__") if is_function else module
            name = f"{home} {module}.{'' if is_module else code.__qualname__} {_version(module)}"
            # Entered before the closure is read, because a function may refer to itself.
            found = self._code[code] = Fingerprint(uuid.uuid4().hex, frozenset({module, home}))
            inner = self(name, _closure(code) if is_function and "<" in name else None)
            # A notebook may define one name twice, and a grid may hold both.
            self._namesakes[inner.key] += 1
            key = f"{inner.key} {self._namesakes[inner.key]}"
            self._code[code] = Fingerprint(key, found.modules | inner.modules)
        return self._code[code]


def data_key(*tables: Any) -> str:
    """Return a digest of tables. It matches no other if they hold objects that may load data."""
    found = Fingerprinter()(*tables)
    is_plain = all(module.partition(".")[0] in _HOLD_DATA for module in found.modules)
    return found.key if is_plain else uuid.uuid4().hex


def is_library_ufunc(value: Any) -> bool:
    """True for np.log and the like, and false for what np.frompyfunc makes of any function."""
    homes = np, sys.modules.get("scipy.special")
    return isinstance(value, np.ufunc) and any(
        getattr(home, value.__name__, None) is value for home in homes
    )


def _version(module: str) -> str:
    package = module.partition(".")[0]
    if package == "cvledger":  # Its number stays the same between releases.
        return _source_digest(module)
    return str(getattr(sys.modules.get(package), "__version__", ""))


@cache
def _source_digest(module: str) -> str:
    return hashlib.sha256(Path(str(sys.modules[module].__file__)).read_bytes()).hexdigest()


def _closure(function: FunctionType) -> Any:
    """Return what sets a lambda or an inner function apart from others of its name."""
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    return function.__code__, function.__defaults__, function.__kwdefaults__, cells


def _contents(value: Any) -> Any:
    """Return simpler values that determine `value`."""
    if type(value) in (dict, MappingProxyType):
        return list(value.items())
    if isinstance(value, np.ma.MaskedArray):
        return value.data, value.mask
    if isinstance(value, np.ndarray):
        return (value.shape, value.ravel().tolist()) if value.dtype.hasobject else np.asarray(value)
    if isinstance(value, np.generic):
        return value.dtype.str, value.tobytes()
    if isinstance(value, pd.DataFrame):
        return value.columns, value.index, [column.array for _, column in value.items()]
    if isinstance(value, pd.Series):
        return value.name, value.index, value.array
    if isinstance(value, pd.Categorical):
        return value.codes, value.categories, value.ordered
    if isinstance(getattr(value, "dtype", None), pd.StringDtype):
        codes, texts = value.factorize()
        return repr(value.dtype), codes, texts.tolist()
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return str(value.dtype), np.asarray(value)
    if sparse.issparse(value) and value.format in ("csr", "csc"):
        return value.shape, value.data, value.indices, value.indptr
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names, value.co_varnames
    if getattr(type(value), "__sklearn_clone__", None) is BaseEstimator.__sklearn_clone__:
        params = value.get_params(deep=False)
        output, request = map(vars(value).get, _CARRIED)
        return type(value), params, output, str(request), _learnt(value, params)
    if is_library_ufunc(value):
        return value.__name__, np
    reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return reduced, sys.modules[value.__module__], getattr(value, "__wrapped__", None)
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _learnt(estimator: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a fitted estimator, as a FrozenEstimator or a closure may hold one."""
    state = {k: v for k, v in vars(estimator).items() if k not in params and k not in _CARRIED}
    if any(name.endswith("_") and not name.startswith("__") for name in state):
        return state
    return state if state and getattr(estimator, "__sklearn_is_fitted__", bool)() else {}
