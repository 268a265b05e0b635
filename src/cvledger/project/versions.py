"""Which version of a file DVC has on record, in dvc.lock and in .dvc files.

These are read without DVC, whose import would take longer than all else in `compose`. A version is
an MD5 digest, as DVC writes it.
"""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from cvledger.core import layout
from cvledger.core.errors import UserError
from cvledger.project.tools import run_tool

DATA_MARK = layout.LOCAL / "file-named-in-data.path"
"""An output of `compose` through which dvc.lock holds the data file's version, wherever it lies.

It is a link to the file. Where DVC versions a folder around the file, git holds only that folder's
version, and so does this output, as text.
"""


@dataclass(frozen=True)
class Version:
    md5: str
    n_files: int | None = None  # of a folder


@dataclass(frozen=True)
class LockedStage:
    """A stage's last run. Paths are absolute."""

    name: str
    deps: dict[Path, Version]
    outs: dict[Path, Version]
    frozen: bool


class Versions:
    """The records under `top`, the folder of a repository."""

    def __init__(self, top: Path) -> None:
        self.top = top
        try:
            listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
            locks = run_tool(*listing, "dvc.lock", "*/dvc.lock", folder=top).split("\0")[:-1]
        except UserError:
            locks = ["dvc.lock"]
        self.stages = [stage for lock in locks for stage in _locked_stages(top / lock)]

    def of_output(self, path: Path) -> Version | None:
        """Return the version of a path that was added to DVC, or that a stage writes."""
        added = _read(path.with_name(f"{path.name}.dvc")).get("outs")
        records = [_by_path(added, path.parent), *(stage.outs for stage in self.stages)]
        return next((outs[path] for outs in records if path in outs), None)

    def of_folder_around(self, file: Path) -> Version | None:
        folders = (folder for folder in file.parents if self.top in folder.parents)
        return next(filter(None, map(self.of_output, folders)), None)

    def committed(self, path: Path) -> Version | None:
        """Return the version that a fresh clone would get. `top` must be such a clone."""
        if self.top not in path.parents:
            return None
        if path.is_file():
            with path.open("rb") as file:
                is_pointer = file.read(32).startswith(b"version https://git-lfs")
            return None if is_pointer else Version(md5_of(path))
        if (version := self.of_output(path)) or not path.is_dir():
            return version
        files = {file for file in path.rglob("*") if file.is_file()}
        files |= {file.with_suffix("") for file in files if file.suffix == ".dvc"}
        files |= {out for stage in self.stages for out in stage.outs if path in out.parents}
        versions = {file.relative_to(path).as_posix(): self.committed(file) for file in files}
        listing = [
            {"md5": version.md5, "relpath": name}
            for name, version in sorted(versions.items())
            if version and version.n_files is None
        ]
        if len(listing) < len(files):
            return None
        return Version(f"{md5_of_text(json.dumps(listing))}.dir", len(listing))


def md5_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def md5_of_text(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def absolute(path: Path) -> Path:
    """Return the absolute path with links left as they are: DVC's cache may be behind one."""
    return Path(os.path.normpath(path.absolute()))


def _locked_stages(lock: Path) -> list[LockedStage]:
    defined = _read(lock.with_name("dvc.yaml")).get("stages") or {}
    stages = []
    for name, run in (_read(lock).get("stages") or {}).items():
        if (stage := defined.get(name.partition("@")[0])) is None:
            continue  # dvc.lock keeps the stages that have been removed.
        stage = stage.get("do", stage)
        folder = lock.parent / stage.get("wdir", ".")
        deps, outs = (_by_path(run.get(part), folder) for part in ("deps", "outs"))
        stages.append(LockedStage(name, deps, outs, bool(stage.get("frozen"))))
    return stages


def _by_path(entries: list[dict[str, Any]] | None, folder: Path) -> dict[Path, Version]:
    # Entries without `hash` are DVC 2's, which digested text files in another way.
    return {
        absolute(folder / str(entry["path"])): Version(str(entry["md5"]), entry.get("nfiles"))
        for entry in entries or ()
        if entry.get("hash") == "md5" and "md5" in entry
    }


def _read(file: Path) -> dict[str, Any]:
    if not file.is_file():
        return {}
    try:
        return yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
    except yaml.YAMLError as error:
        raise UserError(f"{file} is not valid YAML: {error}") from None
