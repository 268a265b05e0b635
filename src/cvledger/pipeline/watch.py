"""Making DVC notice what dvc.yaml cannot name: the environment, own code and the files it reads.

DVC cannot tell which Python environment a command will run in, so `compose` runs at every
`dvc repro`. It writes versions and digests into the files of the sections concerned. The stages
that depend on those files rerun if they change, and only then.

Two outputs of `compose` are links, which let `dvc status` see a change before that: one to the
data file, and one whose path passes through the metadata folder of each library.
"""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from cvledger.config.documents import Document
from cvledger.config.editing import editing
from cvledger.config.objects import modules_named, scorer_modules
from cvledger.config.schema import Config
from cvledger.core import layout
from cvledger.core.code import libraries, own_files
from cvledger.core.console import say
from cvledger.core.digest import digest
from cvledger.core.files import read_json, write_json, write_text
from cvledger.project.versions import DATA_MARK, Versions, absolute, md5_of

_READERS = ["cvledger", "numpy", "pandas", "pyarrow", "clevercsv", "python_calamine"]
_LEARNERS = ["cvledger", "numpy", "pandas", "scipy", "sklearn"]
_KNOWN_DIGESTS = layout.LOCAL / "file-digests.json"
_NOT_INPUT = re.compile(r"(^|/)(\.|__pycache__/|README\.md$)|\.egg-info/|(\.ipynb|\.dvc|~)$")


def watch(config: Config) -> dict[str, Document]:
    """Return what each section's stages rest on besides their settings, and set the links."""
    stage = _compose_stage()
    # Each stage depends on the file of at least one of these sections.
    modules = {
        "data": _READERS,
        "model": [*_LEARNERS, *modules_named(config.model_dump()["model"])],
        "search": [*scorer_modules(config), *["optuna"] * (config.search.strategy == "optuna")],
        **dict.fromkeys(["split", "test", "diagnose", "tracking"], _LEARNERS),
    }
    files = _FileDigests()
    package = Path(__file__).parents[1]
    everywhere = {
        "python": "{}.{}".format(*sys.version_info),
        "cvledger": files.of_folder(package, package.rglob("*.py")),
    }
    used = {names: libraries(names) for names in set(map(tuple, modules.values()))}
    rests_on: dict[str, Document] = {}
    for section, names in modules.items():
        versions = {name: version for name, (version, _) in used[tuple(names)].items()}
        rests_on[section] = {**everywhere, "libraries": versions}
        if section in ("model", "search") and (own := own_files(names)):
            rests_on[section]["code"] = digest([[name, files.of(own[name])] for name in own])
            rests_on[section]["files"] = [files.of_folder(f, f.rglob("*")) for f in _readable()]
            _depend_on([module for module in own.values() if not _is_dependency(module, stage)])
    _link_libraries({file.parent for found in used.values() for _, file in found.values()})

    file = layout.data_file(config.data.path)
    _mark_data(absolute(file))
    if not _is_dependency(Path(config.data.path), stage):
        rests_on["data"]["file"] = files.of(file)
    if (second := config.data.test_path) and not _is_dependency(Path(second), stage):
        rests_on["data"]["test_file"] = files.of(layout.data_file(second))
    files.save()
    return rests_on


class _FileDigests:
    """Digests of files' contents. A file is read again only after it has been written to."""

    def __init__(self) -> None:
        self._before: dict[str, list[Any]] = {}
        self._now: dict[str, list[Any]] = {}
        with suppress(OSError, ValueError):
            self._before = read_json(_KNOWN_DIGESTS)

    def of(self, file: Path) -> str:
        status = file.stat()
        stamp = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        known = self._now.get(str(file)) or self._before.get(str(file))
        self._now[str(file)] = known if known and known[0] == stamp else [stamp, md5_of(file)]
        return str(self._now[str(file)][1])

    def of_folder(self, folder: Path, files: Iterable[Path]) -> str:
        named = sorted((file.relative_to(folder).as_posix(), file) for file in files)
        inputs = ((name, file) for name, file in named if not _NOT_INPUT.search(name))
        return digest([[name, self.of(file)] for name, file in inputs if file.is_file()])

    def save(self) -> None:
        write_json(_KNOWN_DIGESTS, self._now)


def _readable() -> list[Path]:
    """Return the folders whose files own code is taken to read."""
    roots = dict.fromkeys([Path.cwd(), layout.repository()])
    return [root / folder for root in roots for folder in (Path("src"), layout.RAW)]


def _compose_stage() -> Any:
    """Return the stage as dvc.yaml defines it, after adding what version 0.1.0 did not write."""
    file, name = layout.repository() / "dvc.yaml", layout.stage_name("compose")
    text = file.read_text(encoding="utf-8")
    stage = YAML().load(text)["stages"][name]
    if "always_changed" not in stage:
        # Added as text, since writing the YAML anew would reflow the user's other lines.
        lines, (row, column) = text.split("\n"), stage.lc.key("deps")
        entry = "always_changed: true" + (", " if stage.fa.flow_style() else "\n" + " " * column)
        lines[row] = lines[row][:column] + entry + lines[row][column:]
        write_text(file, "\n".join(lines))
        say(
            f"dvc.yaml: {name} now runs at every `dvc repro`, to notice another Python "
            "environment. Commit the change."
        )
    return stage


def _is_dependency(file: Path, stage: Any) -> bool:
    return any(absolute(file).is_relative_to(absolute(Path(dep))) for dep in stage["deps"])


def _depend_on(modules: list[Path]) -> None:
    """List the repository's modules outside src/ in dvc.yaml, so that dvc.lock holds them."""
    name = layout.stage_name("compose")
    for path in (os.path.relpath(m) for m in modules if m.is_relative_to(layout.repository())):
        with editing(layout.repository() / "dvc.yaml") as pipeline:
            if path not in (deps := pipeline["stages"][name]["deps"]):
                deps.append(path)
                say(f"dvc.yaml: {name} now depends on {path}. Commit the change.")


def _mark_data(file: Path) -> None:
    inside = file.is_relative_to(layout.repository())
    if inside and (version := Versions(layout.repository()).of_folder_around(file)):
        write_text(DATA_MARK, version.md5)
    else:
        _link(DATA_MARK, os.path.relpath(file, DATA_MARK.parent.resolve()) if inside else str(file))


def _link_libraries(metadata: set[Path]) -> None:
    """Link to a file by a path that enters and leaves each folder. An upgrade renames one of them.

    The file is our own, since DVC deletes a stage's outputs before it runs.
    """
    folders = sorted(folder.resolve() for folder in metadata)
    end = (layout.LOCAL / "marks").resolve()
    write_text(end / "unchanged", "The libraries are as `compose` found them.\n")
    hops = [os.path.relpath(second, first) for first, second in pairwise([*folders, end])]
    _link(layout.LOCAL / "libraries", "/".join([str(folders[0]), *hops]))


def _link(link: Path, target: str) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(target)
