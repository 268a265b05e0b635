"""Which code a result rests on: the user's own files, and installed libraries.

Modules are found on `sys.path` and read, never imported.
"""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import all_suffixes
from importlib.metadata import PathDistribution
from importlib.util import find_spec, resolve_name
from pathlib import Path


def own_files(modules: Iterable[str]) -> dict[str, Path]:
    """Return the modules that are not installed libraries, with the own modules they import."""
    return _walk(modules)[0]


def libraries(modules: Iterable[str]) -> dict[str, tuple[str, Path]]:
    """Return version and METADATA file of each distribution that the modules or own files use."""
    return dict(sorted(_describe(folder) for folder in _walk(modules)[1]))


def _walk(modules: Iterable[str]) -> tuple[dict[str, Path], set[Path]]:
    own: dict[str, Path] = {}
    installed: set[Path] = set()
    seen: set[str] = set()
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) in seen:
            continue
        seen.add(module)
        for name, path in _files_run_by(module):
            if name in own:
                continue
            if owner := _owner(name, path):
                installed.add(owner)
                break
            if name == "cvledger":
                break
            own[name] = path
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            waiting += _imports(path.read_bytes(), package)
    return dict(sorted(own.items())), installed


def _files_run_by(module: str) -> Iterator[tuple[str, Path]]:
    """Yield the files that importing `module` runs, outermost package first."""
    name, *rest = module.split(".")
    if not name or name == "__main__":
        return
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return
    if spec is None:
        return
    if spec.has_location and spec.origin:
        if name in sys.stdlib_module_names and _in_standard_library(Path(spec.origin)):
            return
        yield name, Path(spec.origin).absolute()
    folders = [Path(folder).absolute() for folder in spec.submodule_search_locations or ()]
    for part in rest:
        name = f"{name}.{part}"
        endings = [f"{part}/__init__.py", *(part + suffix for suffix in all_suffixes())]
        files = (folder / ending for folder in folders for ending in endings)
        if path := next((file for file in files if file.is_file()), None):
            yield name, path
        folders = [folder / part for folder in folders if (folder / part).is_dir()]


def _in_standard_library(path: Path) -> bool:
    return path.is_relative_to(Path(os.__file__).parent) or path.suffix != ".py"


def _owner(name: str, path: Path) -> Path | None:
    """Return the metadata folder of the distribution that installed `path`, if one did."""
    root = path.parents[name.count(".") + (path.stem == "__init__")]
    return _owner_in(root, path.relative_to(root).as_posix(), root.stat().st_mtime_ns)


@cache
def _owner_in(root: Path, relative: str, _changed: int) -> Path | None:
    # Searching the lists as bytes is far quicker than importlib.metadata.packages_distributions.
    line = f"\n{relative},".encode()
    top = relative.split("/")[0].lower()
    records = sorted(root.glob("*.dist-info/RECORD"), key=lambda r: top not in str(r).lower())
    return next((r.parent for r in records if line in b"\n" + r.read_bytes()), None)


@cache
def _describe(folder: Path) -> tuple[str, tuple[str, Path]]:
    metadata = PathDistribution(folder).metadata
    return metadata["Name"], (metadata["Version"], folder / "METADATA")


@lru_cache(maxsize=256)
def _imports(source: bytes, package: str) -> list[str]:
    """Return every module that the source may import, inside functions too."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return []  # Compiled or broken: importing it will say what is wrong.
    found = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                found += [f"{base}.{alias.name}" for alias in node.names]
    return found
