"""What a saved model holds besides its description: the pickle, and the code that it needs."""

import ast
import io
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.util import resolve_name
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from cvledger.core.code import own_files

_PACKAGE = Path(__file__).parents[1]
_ENTRY = "cvledger.model.winner"
# The ledger keeps a copy of each winner, and a file that is larger is data rather than a setting.
_LARGEST_SIDE_FILE = 10_000_000


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type | FunctionType | ModuleType):
            self.modules.add(obj.__name__ if isinstance(obj, ModuleType) else str(obj.__module__))
        elif isinstance(obj, partial) and type(obj).__module__.startswith("hydra."):
            # `_partial_: true` gives a subclass, which would need Hydra wherever it is loaded.
            return partial(obj.func, *obj.args, **obj.keywords).__reduce__()
        return super().reducer_override(obj)


def pickled(estimator: Any) -> tuple[bytes, list[str]]:
    """Return the estimator's pickle, and the modules that it refers to."""
    pickler = _Pickler(stream := io.BytesIO())
    pickler.dump(estimator)
    return stream.getvalue(), sorted(pickler.modules)


def zip_code(path: Path, modules: list[str]) -> list[str]:
    """Pack what these modules and `Winner` need of the user's code and of cvledger.

    Return the names of all that the packed code imports when it is loaded.
    """
    own = own_files(modules)
    sources = own | _cvledger_files([_ENTRY, *modules], own)
    files = {_name_in_zip(module, file): file for module, file in sources.items()}
    for module, file in own.items():
        folder = Path(_name_in_zip(module, file)).parent
        for side in _named_files(file):
            files[(folder / side.relative_to(file.parent)).as_posix()] = side
    folders = {parent.as_posix() for name in files for parent in Path(name).parents[:-1]}
    with zipfile.ZipFile(path, "w") as archive:  # Without dates, equal code gives equal bytes.
        for name in sorted(folders):  # A package without __init__.py is found by its entry.
            archive.writestr(zipfile.ZipInfo(f"{name}/"), b"")
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name].read_bytes(), zipfile.ZIP_DEFLATED)
    return [name for item in sources.items() for name in _imports(*item, in_functions=False)]


def _name_in_zip(module: str, file: Path) -> str:
    folders = module.split(".")[: None if file.stem == "__init__" else -1]
    return "/".join([*folders, file.name])


def _cvledger_files(modules: Iterable[str], own: dict[str, Path]) -> dict[str, Path]:
    """Return the modules of cvledger that these modules and own files may import."""
    found: dict[str, Path] = {}
    waiting = [*modules, *(name for item in own.items() for name in _imports(*item))]
    seen = set()
    while waiting:
        name = waiting.pop()
        if name in seen or name.partition(".")[0] != "cvledger":
            continue
        seen.add(name)
        parts = name.split(".")
        for end in range(1, len(parts) + 1):
            module, stem = ".".join(parts[:end]), _PACKAGE.joinpath(*parts[1:end])
            if (file := stem.with_suffix(".py")).is_file():
                waiting += () if module in found else _imports(module, file)
                found[module] = file
                break
            if not (file := stem / "__init__.py").is_file():
                # A name that the package offers, perhaps by importing it on first use.
                package = ".".join(parts[: end - 1])
                waiting += _imports(package, found[package])
                break
            waiting += () if module in found else _imports(module, file, in_functions=False)
            found[module] = file
    return found


def _imports(module: str, file: Path, *, in_functions: bool = True) -> Iterator[str]:
    """Yield the dotted names that a file imports when it runs."""
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    nodes: list[ast.AST] = [ast.parse(file.read_bytes())] if file.suffix == ".py" else []
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            nodes += node.orelse
        elif in_functions or not isinstance(node, ast.FunctionDef):
            nodes += (part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.expr))


def _named_files(module: Path) -> Iterator[Path]:
    """Yield the small files in src/ that a module finds by `__file__`, and mentions by name."""
    if module.suffix != ".py" or "src" not in module.parts:
        return
    nodes = list(ast.walk(ast.parse(module.read_bytes())))
    if not any(isinstance(node, ast.Name) and node.id == "__file__" for node in nodes):
        return
    texts = (node.value for node in nodes if isinstance(node, ast.Constant))
    names = {text.rpartition("/")[2] for text in texts if isinstance(text, str)}
    for file in module.parent.rglob("*"):
        hidden = any(part.startswith(".") for part in file.relative_to(module.parent).parts)
        is_named = file.name in names and not hidden and file.is_file()
        if is_named and file.stat().st_size <= _LARGEST_SIDE_FILE:
            yield file
