"""Which code a specification from the ledger may name.

Anyone who can write to a shared ledger can store a specification, and Hydra calls whatever it
names. So only estimators and a few helpers without side effects pass, and the project's own code.
"""

import ast
import pkgutil
import re
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import numpy as np

from cvledger.core import layout
from cvledger.core.errors import UserError

LIBRARIES = {
    *("sklearn", "imblearn", "lightgbm", "xgboost", "catboost"),
    *("skrub", "category_encoders", "feature_engine"),
}
_LOOKUPS = ("hydra.utils.get_object", "hydra.utils.get_method", "hydra.utils.get_class")
_HELPERS = re.compile(
    r"builtins\.(tuple|list|dict|set|frozenset|slice|range|float|int|bool|str|object|len|abs)"
    r"|builtins\.str\.(join|split|lower|upper|strip|casefold)"
    r"|numpy\.(array|asarray|dtype|clip|round|ravel|squeeze|reshape|nan_to_num)"
    r"|numpy\.(nan)?(mean|median|sum|min|max|std|var)"
    r"|pandas\.(Index|Timestamp|Timedelta|NA)|re\.compile|pathlib\.Path"
    r"|cvledger\.model\.spec\.with_output"
)
_NUMERIC = re.compile(r"(numpy|scipy\.special)\.[a-z]\w*")
# Modules whose own functions and classes only compute.
_HARMLESS_MODULES = re.compile(
    r"(sklearn\.(feature_selection|metrics|preprocessing|compose|pipeline|model_selection\._split)"
    r"|sklearn\.gaussian_process\.kernels|imblearn\.pipeline|cvledger\.model\.(features|text))\b"
)
# Importing one of these may run a program.
_NEVER_IMPORTED = re.compile(r"\.(__|tests?\b|testing\b|conftest\b|setup\b|externals\b|_build)")


def check_trusted(spec: Any, root: Path) -> None:
    """Refuse a specification that names other code than the module's docstring allows.

    Every name is judged as text first. Only then are the known libraries imported, to see that
    their names are estimators. The project's own files are read, and nothing is called.
    """
    folders = [Path(folder) for folder in layout.code_folders(root.resolve())]
    to_inspect = []
    for name in _names(spec):
        if not isinstance(name, str) or not all(map(str.isidentifier, name.split("."))):
            raise _refused(name)
        if _HELPERS.fullmatch(name):
            continue
        known = name.partition(".")[0] in LIBRARIES or name.startswith("cvledger.model.")
        if (known or _NUMERIC.fullmatch(name)) and not _NEVER_IMPORTED.search(name):
            to_inspect.append(name)
        elif not _is_own(name, folders):
            raise _refused(name)
    for name in to_inspect:
        if not _is_harmless(name):
            raise _refused(name)


def _names(spec: Any) -> Iterator[Any]:
    """Yield every name that Hydra would import."""
    if isinstance(spec, str) and "${" in spec:  # Hydra would fill it in after this check.
        raise _refused(spec)
    if isinstance(spec, dict) and "_target_" in spec:
        is_lookup = spec["_target_"] in _LOOKUPS and spec.keys() == {"_target_", "path"}
        yield spec["path" if is_lookup else "_target_"]
        if spec.get("memory") and str(spec["_target_"]).startswith(("sklearn.", "imblearn.")):
            raise _refused(f"memory={spec['memory']}")  # A folder from which pickles are loaded.
    if isinstance(spec, dict | list | tuple):
        for inner in spec.values() if isinstance(spec, dict) else spec:
            yield from _names(inner)


def _is_harmless(name: str) -> bool:
    try:
        code = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise UserError(f"The try needs {name}, which cannot be imported here: {error}.") from None
    if _NUMERIC.fullmatch(name):
        return isinstance(code, np.ufunc) or (
            isinstance(code, type) and issubclass(code, np.generic)
        )
    # A library's modules also hold what they import, so what counts is where it was defined.
    module = str(getattr(code, "__module__", ""))
    if isinstance(code, type) and hasattr(code, "get_params") and hasattr(code, "fit"):
        return module.partition(".")[0] in LIBRARIES or module.startswith("cvledger.model.")
    is_top_level = getattr(code, "__qualname__", None) == name.rpartition(".")[2]
    return is_top_level and bool(_HARMLESS_MODULES.match(module))


def _is_own(name: str, folders: list[Path], hops: int = 10) -> bool:
    """Tell whether one of the project's files defines `name`, or takes it from another of them."""
    parts = name.split(".")
    if parts[0] in sys.stdlib_module_names or not hops:
        return False
    for end in range(len(parts) - 1, 0, -1):
        stem = "/".join(parts[:end])
        files = (f / ending for f in folders for ending in (f"{stem}/__init__.py", f"{stem}.py"))
        if file := next((file for file in files if file.is_file()), None):
            break
    else:
        return False
    try:
        body = ast.parse(file.read_bytes()).body
    except SyntaxError as error:
        raise UserError(f"{file} is not valid Python: {error}") from None
    package = ".".join(parts[: end if file.stem == "__init__" else end - 1])
    for node in body:
        if isinstance(node, ast.ImportFrom) and (package or not node.level):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                if (alias.asname or alias.name) == parts[end]:
                    origin = ".".join([source, alias.name, *parts[end + 1 :]])
                    return _is_own(origin, folders, hops - 1)
    return _defines(body, parts[end:])


def _defines(body: list[ast.stmt], parts: list[str], in_class: bool = False) -> bool:
    first, *rest = parts
    for node in body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == first:
            return not rest or (isinstance(node, ast.ClassDef) and _defines(node.body, rest, True))
        is_member = in_class and isinstance(node, ast.Assign)  # of an enumeration
        if is_member and not rest and first in map(ast.unparse, getattr(node, "targets", ())):
            return True
    return False


def _refused(name: Any) -> UserError:
    return UserError(
        f"The try's specification names {name}, which is neither an estimator of a known library "
        "nor code in this project's src/, so it is not run. If it is a teammate's code, pull "
        "their commit. If you trust it, write the family into conf/model/ yourself."
    )
