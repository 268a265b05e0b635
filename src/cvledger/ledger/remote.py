"""The ledger's copy on a DVC remote: one flat folder of files that are written once, whole.

KIND-KEY.START-END.zip   an entry's batches from START up to END, and run.json, which describes it
KIND-KEY.DIGEST.json     the figures of one report on a search, or of one score of a look

Reading them runs no code. Two clones may write the same name, and either file then serves.
"""

import json
import re
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Protocol
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile
from zlib import error as InflateError

from pydantic import TypeAdapter

from cvledger.core.errors import UserError
from cvledger.ledger.mlflow.runs import KINDS, Run
from cvledger.ledger.records import check_format
from cvledger.ledger.transfer import Holding, Name

_FILE = re.compile(rf"({'|'.join(KINDS)})-([0-9a-f]+)\.(?:(\d+)-(\d+)\.zip|([0-9a-f]+)\.json)")
_MEMBER = re.compile(r"ledger/(batches/)?\w+\.(npz|bin|json)")
_DESCRIPTION = "run.json"
_RUN = TypeAdapter(Run)


class Unreachable(UserError):
    """The remote cannot be read or written, so what the team has done is unknown."""


class Folder(Protocol):
    """A flat folder whose files appear whole. Its methods raise Unreachable."""

    def names(self) -> list[str]: ...

    def download(self, name: str, to: Path) -> None: ...

    def upload(self, file: Path, name: str) -> None: ...


class RemoteSide:
    def __init__(self, folder: Folder) -> None:
        """List the folder, once."""
        self._folder = folder
        self._parts: dict[Name, set[tuple[int, int]]] = defaultdict(set)
        self._results: dict[Name, set[str]] = defaultdict(set)
        for found in filter(None, map(_FILE.fullmatch, folder.names())):
            kind, key, start, end, result = found.groups()
            if result:
                self._results[Name(kind, key)].add(result)
            else:
                self._parts[Name(kind, key)].add((int(start), int(end)))

    def holdings(self) -> dict[Name, Holding]:
        return {
            name: Holding(parts[-1][1], frozenset(self._results[name]))
            for name in list(self._parts)
            if (parts := self._parts_from(name, 0))
        }

    def _parts_from(self, name: Name, reached: int) -> list[tuple[int, int]]:
        """Return parts that hold the batches from `reached` on, up to the first gap."""
        chain = []
        for start, end in sorted(self._parts[name], key=lambda part: (part[0], -part[1])):
            if start <= reached < end:
                chain.append((start, end))
                reached = end
        return chain

    def read(self, name: Name, start: int, folder: Path) -> Run:
        for part in self._parts_from(name, start):
            run = self._unpack(_part_file(name, *part), folder)
            if (run.tag("kind"), run.tag("key"), run.batches) != (*name, part[1]):
                raise self._damaged(_part_file(name, *part))
        return Run(run.time, run.tags, run.params, run.metrics, {"": folder})

    def _unpack(self, file: str, folder: Path) -> Run:
        with tempfile.TemporaryDirectory() as scratch:
            self._folder.download(file, Path(scratch, file))
            try:
                with ZipFile(Path(scratch, file)) as archive:
                    run = _RUN.validate_json(archive.read(_DESCRIPTION))
                    version = int(run.tag("format"))
                    known = [name for name in archive.namelist() if _MEMBER.fullmatch(name)]
                    archive.extractall(folder, known)
            except (BadZipFile, InflateError, EOFError, KeyError, ValueError):
                raise self._damaged(file) from None
        check_format(version, self._folder)
        return run

    def write(self, name: Name, start: int, run: Run) -> None:
        folder = run.artifacts[""]
        with tempfile.TemporaryDirectory() as scratch:
            with ZipFile(
                packed := Path(scratch, "part.zip"), "w", ZIP_DEFLATED, True, 1
            ) as archive:
                archive.writestr(_DESCRIPTION, _as_json(run))
                for path in sorted(filter(Path.is_file, folder.rglob("*"))):
                    archive.write(path, path.relative_to(folder))
            self._folder.upload(packed, _part_file(name, start, run.batches))
        self._parts[name].add((start, run.batches))

    def read_results(self, name: Name, wanted: frozenset[str]) -> Run:
        found = []
        with tempfile.TemporaryDirectory() as scratch:
            for file in (_result_file(name, result) for result in wanted):
                self._folder.download(file, Path(scratch, file))
                try:
                    found.append(_RUN.validate_json(Path(scratch, file).read_bytes()))
                except ValueError:
                    raise self._damaged(file) from None
        found.sort(key=lambda run: run.time)
        tags = {tag: value for run in found for tag, value in run.tags.items()}
        metrics = {metric: value for run in found for metric, value in run.metrics.items()}
        return Run(found[-1].time, tags, metrics=metrics)

    def write_results(self, name: Name, wanted: frozenset[str], results: Run) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch, "results.json")).write_text(_as_json(results), encoding="ascii")
            for result in wanted:
                self._folder.upload(file, _result_file(name, result))
        self._results[name] |= wanted

    def _damaged(self, file: str) -> Unreachable:
        return Unreachable(
            f"{file} on {self._folder} is damaged. Delete it there, and run `cvledger sync` in a "
            "clone that has the entry."
        )


def _part_file(name: Name, start: int, end: int) -> str:
    return f"{name.kind}-{name.key}.{start}-{end}.zip"


def _result_file(name: Name, result: str) -> str:
    return f"{name.kind}-{name.key}.{result}.json"


def _as_json(run: Run) -> str:
    return json.dumps({name: value for name, value in vars(run).items() if name != "artifacts"})
