"""The stored form of a search and of a look: one folder each, in the project and in the ledger.

record.json       a SearchRecord or a LookRecord
keys.bin          the identities of all rows of the prepared table
rows.npz          the rows used: their place among the keys, label, unit, time rank and weight
predictions.npz   each output, and for a search each prediction's row and fold
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as InflateError

import numpy as np
from pydantic import BaseModel

from cvledger.core.errors import UserError
from cvledger.core.files import read_json, replacing, write_text
from cvledger.core.layout import RECORD
from cvledger.core.predictions import Output, Rows
from cvledger.data.identity.keys import RowKeys

FORMAT = 1
KEYS, ROWS, PREDICTIONS = "keys.bin", "rows.npz", "predictions.npz"


class Damaged(UserError):
    """A stored file is missing or cannot be read."""


def check_format(version: int, where: object) -> None:
    if version > FORMAT:
        raise UserError(
            f"{where} holds records of format {version}, and this cvledger reads up to {FORMAT}. "
            "Upgrade cvledger. Nothing was changed."
        )


class Origin(BaseModel):
    time: int  # milliseconds since 1970
    user: str
    commit: str
    project: str  # the repository's first commit
    dvc_experiment: str


class Record(BaseModel):
    format: int = FORMAT
    key: str  # equal for exact repeats
    origin: Origin
    target: str
    classes: list[str]
    table: str  # digest of keys.bin
    rows: str  # digest of keys.bin and rows.npz together
    model: str  # key of the fitted winner, or of the model looked at


class CandidateRecord(BaseModel):
    key: str  # of the try: this candidate, on these rows and folds
    candidate: str  # of its pipeline and parameters alone
    family: str
    name: str
    params: dict[str, Any]
    scores: dict[str, float | None]  # by metric
    std: float | None
    train_score: float | None
    fit_time: float | None
    threshold: float | None = None
    error: str | None = None


class SearchRecord(Record):
    data: str  # digest of the training rows' values
    metric: str
    select: str
    rule: str | None  # how the decision threshold is chosen
    folds: str  # in words
    rules: str  # the group and time rules that the folds obey
    candidates: list[CandidateRecord]
    winner: int
    baseline: float | None
    notes: list[str]
    warnings: dict[str, int]
    config: dict[str, Any]
    versions: dict[str, str]

    @property
    def best(self) -> CandidateRecord:
        return self.candidates[self.winner]

    @property
    def cv_best(self) -> float:
        return float(self.best.scores[self.metric])  # type: ignore[arg-type]

    @property
    def failed(self) -> int:
        return sum(candidate.error is not None for candidate in self.candidates)

    @property
    def tries(self) -> list[str]:
        """A key for each candidate, empty where it failed."""
        return ["" if candidate.error else candidate.key for candidate in self.candidates]


class LookRecord(Record):
    search: str
    name: str
    reason: str


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except Damaged:
        raise
    except (OSError, ValueError, KeyError, EOFError, BadZipFile, InflateError) as error:
        raise Damaged(f"{path} is missing or damaged ({type(error).__name__}).") from None


@dataclass(frozen=True)
class Files:
    """Reads one folder, a file at a time and only on demand."""

    folder: Path

    def path(self, name: str) -> Path:
        return self.folder / name

    def _arrays(self, name: str, *wanted: str) -> dict[str, np.ndarray]:
        with _reading(self.path(name)) as path, path.open("rb") as file, np.load(file) as arrays:
            return {key: arrays[key] for key in wanted or arrays if key in arrays}

    def _record(self, kind: type[Record]) -> Any:
        with _reading(self.path(RECORD)) as path:
            content = read_json(path)
            version = content["format"]
        check_format(version, self.folder)
        with _reading(path):
            return kind.model_validate(content)

    @cached_property
    def search(self) -> SearchRecord:
        return self._record(SearchRecord)

    @cached_property
    def look(self) -> LookRecord:
        return self._record(LookRecord)

    @cached_property
    def keys(self) -> RowKeys:
        with _reading(self.path(KEYS)) as path:
            return RowKeys.from_bytes(path.read_bytes())

    @cached_property
    def _rows(self) -> dict[str, np.ndarray]:
        return self._arrays(ROWS)

    @property
    def position(self) -> np.ndarray:
        return self._rows["position"]

    @property
    def rows(self) -> Rows:
        found = self._rows
        optional = {name: found.get(name) for name in ("unit", "time", "weight")}
        return Rows(y=found["y"], n_classes=int(found["n_classes"]), **optional)

    def predictions(self, *names: str) -> dict[str, np.ndarray]:
        """Return those of the named arrays that exist, or all of them."""
        return self._arrays(PREDICTIONS, *names)

    def check_look(self) -> None:
        """Read all of a look's files, and so raise Damaged unless they are whole."""
        _ = self.look, self.keys, self.rows, self.predictions()


@dataclass(frozen=True)
class SomeRows(Files):
    """A look, as if it had been taken on the rows of a mask alone."""

    whole: Files
    mask: np.ndarray

    def path(self, name: str) -> Path:
        return self.whole.path(name)

    def _arrays(self, name: str, *wanted: str) -> dict[str, np.ndarray]:
        arrays = super()._arrays(name, *wanted)
        return {key: array[self.mask] if array.ndim else array for key, array in arrays.items()}


def write_files(
    folder: Path,
    record: Record,
    keys: RowKeys,
    position: np.ndarray,
    rows: Rows,
    predictions: Mapping[str, np.ndarray] | Mapping[Output, np.ndarray],
) -> Files:
    """Write the folder. The record goes last, so a folder that has one is whole."""
    with replacing(folder / KEYS) as scratch:
        scratch.write_bytes(keys.to_bytes())
    described = {"position": position, **vars(rows)}
    if rows.time is not None:  # Their order is all that intervals need, and times are data.
        described["time"] = np.unique(rows.time, return_inverse=True)[1].astype(float)
    for name, arrays in ((ROWS, described), (PREDICTIONS, predictions)):
        with replacing(folder / name) as scratch:
            present: Any = {key: array for key, array in arrays.items() if array is not None}
            np.savez(scratch, **present)
    write_text(folder / RECORD, record.model_dump_json())
    return Files(folder)
