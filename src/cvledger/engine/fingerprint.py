"""Digests of estimators and data that are equal only if a fit cannot tell them apart.

A library's class stands for its name and version. The user's own class stands for its file and
for its code as loaded, since in a notebook the two can differ. Whatever cannot be read gets a
random digest, so it is never shared.
"""

import dis
import hashlib
import sys
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from cvledger.core.code import code_digest, libraries, own_files

CORE = frozenset({"builtins", "numpy", "scipy", "pandas", "sklearn"})
SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes, range, slice})
_HOLD_DATA = CORE | sys.stdlib_module_names | {"dateutil", "polars", "pyarrow", "pytz"}
_CARRIED = ("_sklearn_output_config", "_metadata_request")
"""What a clone takes along beside the parameters."""
_BOOKKEEPING = frozenset({"__dict__", "__weakref__", "_abc_impl", "__slotnames__", "__doc__"})


@dataclass(frozen=True)
class Fingerprint:
    key: str
    modules: frozenset[str]
    """Where the classes and functions that it holds come from."""


class Fingerprinter:
    """Remembers the code that it has read, so each search needs its own."""

    def __init__(self) -> None:
        self._code: dict[Any, Fingerprint] = {}
        self._within: dict[Any, Fingerprint] = {}
        self._origins: dict[str, tuple[bool, str]] = {}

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
        """Code met inside other code may refer back to it, so its digest holds only there."""
        if self._within:
            return self._read(code)
        if code not in self._code:
            try:
                self._code[code] = self._read(code)
            finally:
                self._within.clear()
        return self._code[code]

    def _read(self, code: Any) -> Fingerprint:
        if code not in self._within:
            is_module = isinstance(code, ModuleType)
            module = (code.__name__ if is_module else code.__module__) or "__main__"
            # A wrapper takes the __module__ of what it wraps, but keeps its globals.
            home = code.__globals__.get("__name__") if isinstance(code, FunctionType) else None
            if home and home != module and self._origin(home)[0]:
                module = home
            name = module if is_module else f"{module}.{code.__qualname__}"
            is_own, version = self._origin(module)
            # Entered before the body is read, because code may refer to itself.
            self._within[code] = Fingerprint(f"{name} {version}", frozenset({module}))
            if not is_module and (is_own or "<" in name):
                body = self(name, version, self._body(code))
                self._within[code] = Fingerprint(body.key, body.modules | {module})
        return self._within[code]

    def _body(self, code: Any) -> Any:
        """Return what a class or a function is made of, with the globals that it reads."""
        if isinstance(code, type):
            members = {
                name: member
                for name, member in vars(code).items()
                # scikit-learn makes up a set_fit_request and the like for every estimator.
                if name not in _BOOKKEEPING and type(member).__name__ != "RequestMethod"
            }
            return code.__bases__, members
        blocks = tuple(_blocks(code.__code__))
        names = [name for block in blocks for name in block.co_names]
        cells = [cell.cell_contents for cell in code.__closure__ or ()]
        read = _operands(blocks, "LOAD_GLOBAL", "LOAD_NAME")
        scope = {name: code.__globals__[name] for name in read if name in code.__globals__}
        used = self._used(scope, names, ())
        # What a file imports is part of its digest. A notebook has no file.
        imports = _operands(blocks, "IMPORT_NAME") if code.__module__ == "__main__" else ()
        versions = [self._origin(module) for module in imports]
        return code.__code__, code.__defaults__, code.__kwdefaults__, cells, used, versions

    def _used(self, namespace: dict[str, Any], names: list[str], outer: tuple[Any, ...]) -> Any:
        """Look into the user's own modules too, which may have been edited since they loaded."""
        used = {name: namespace[name] for name in names if name in namespace}
        for name, value in used.items():
            is_new_module = isinstance(value, ModuleType) and value not in outer
            if is_new_module and self._origin(value.__name__)[0]:
                used[name] = value, self._used(vars(value), names, (*outer, value))
        return used

    def _origin(self, module: str) -> tuple[bool, str]:
        """Return whether the module is the user's own, and what stands for its version."""
        if module not in self._origins:
            top = module.partition(".")[0]
            if top in CORE:
                found = False, getattr(sys.modules[top], "__version__", "")
            elif top == "cvledger":
                found = False, _source_digest(module)
            elif own_files([module]):
                found = True, f"{code_digest([module])} {_versions(module)}"
            else:
                versions = _versions(module)
                found = not (versions or top in sys.stdlib_module_names), str(versions)
            self._origins[module] = found
        return self._origins[module]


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


@cache
def _source_digest(module: str) -> str:
    return hashlib.sha256(Path(str(sys.modules[module].__file__)).read_bytes()).hexdigest()


def _versions(module: str) -> list[tuple[str, str]]:
    return [(name, version) for name, (version, _) in libraries([module]).items()]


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
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, cached_property):
        return value.func
    if isinstance(value, staticmethod | classmethod):
        return value.__func__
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


def _blocks(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _blocks(constant)


@lru_cache(maxsize=4096)
def _operands(blocks: tuple[CodeType, ...], *operations: str) -> list[str]:
    steps = (step for block in blocks for step in dis.get_instructions(block))
    return [step.argval for step in steps if step.opname in operations]
