"""The stored form of a search and of a look: one folder each, in the project and in the ledger.

record.json       a SearchRecord or a LookRecord
keys.bin          the identities of all rows of the prepared table
rows.npz          the rows used: their place among the keys, label, unit, time rank and weight
predictions.npz   each output; for a search, the arrays of `Predictions` and the folds' scores
batches/N.npz     a search's later batches, from 1: as predictions.npz, with the record inside

No file changes once it is written, and reading one runs no code.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, get_args
from zipfile import BadZipFile
from zlib import error as InflateError

import numpy as np

from cvledger.core.errors import UserError
from cvledger.core.evaluation import Evaluation
from cvledger.core.files import replacing, write_text
from cvledger.core.layout import RECORD
from cvledger.core.predictions import Output, Outputs, Predictions, Rows
from cvledger.data.identity.keys import RowKeys
from cvledger.ledger.records import LookRecord, Record, SearchRecord, check_format

KEYS, ROWS, PREDICTIONS, BATCHES = "keys.bin", "rows.npz", "predictions.npz", "batches"
_OUTPUTS: tuple[Output, ...] = get_args(Output)


class Damaged(UserError):
    """A stored file is missing or cannot be read."""


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except Damaged:
        raise
    except (OSError, ValueError, KeyError, EOFError, BadZipFile, InflateError) as error:
        raise Damaged(f"{path} is missing or damaged ({type(error).__name__}).") from None


@dataclass(frozen=True)
class Look:
    """A model's outputs on the test rows that a look used. `position` is among its own keys."""

    record: LookRecord
    position: np.ndarray
    rows: Rows
    outputs: Outputs

    def take(self, mask: np.ndarray) -> "Look":
        parts = {k: v[mask] for k, v in vars(self.rows).items() if isinstance(v, np.ndarray)}
        outputs = {kind: values[mask] for kind, values in self.outputs.items()}
        return Look(self.record, self.position[mask], replace(self.rows, **parts), outputs)


@dataclass(frozen=True)
class Files:
    """Reads one folder, a file at a time and only on demand."""

    folder: Path

    def path(self, name: str) -> Path:
        return self.folder / name

    def _arrays(self, name: str, *wanted: str) -> dict[str, Any]:
        with _reading(self.path(name)) as path, path.open("rb") as file, np.load(file) as arrays:
            return {key: arrays[key] for key in wanted or arrays if key in arrays}

    def _record(self, kind: type[Record], batch: int = 0) -> Any:
        with _reading(self.path(_batch_file(batch) if batch else RECORD)) as path:
            text = self._arrays(_batch_file(batch), "record")["record"] if batch else None
            content = json.loads(text.tobytes() if text is not None else path.read_bytes())
            version = content["format"]
        check_format(version, self.folder)
        with _reading(path):
            return kind.model_validate(content)

    @cached_property
    def _batches(self) -> dict[int, SearchRecord]:
        return {}

    def batch(self, number: int) -> SearchRecord:
        if number not in self._batches:
            self._batches[number] = self._record(SearchRecord, number)
        return self._batches[number]

    def paths(self, start: int, end: int) -> dict[str, Path]:
        """Return, by name, the files of the batches from `start` up to `end` that are not lost."""
        names = [*([] if start else [KEYS, ROWS, RECORD]), *map(_batch_file, range(start, end))]
        return {name: path for name in names if (path := self.path(name)).is_file()}

    def batch_count(self) -> int:
        numbers = (name.removesuffix(".npz") for name in self._names_in(BATCHES))
        return 1 + max((int(number) for number in numbers if number.isdecimal()), default=0)

    def _names_in(self, folder: str) -> list[str]:
        return [path.name for path in (self.folder / folder).glob("*")]

    @property
    def search(self) -> SearchRecord:
        """The first batch's record, which is the only one of a search by the pipeline."""
        return self.batch(0)

    @cached_property
    def look(self) -> Look:
        record = self._record(LookRecord)
        return Look(record, self.position, self.rows, self._arrays(PREDICTIONS))  # type: ignore[arg-type]

    @cached_property
    def keys(self) -> RowKeys:
        with _reading(self.path(KEYS)) as path:
            return RowKeys.from_bytes(path.read_bytes())

    @property
    def position(self) -> np.ndarray:
        return self._arrays(ROWS, "position")["position"]

    @property
    def rows(self) -> Rows:
        found = self._arrays(ROWS)
        optional = {name: found.get(name) for name in ("unit", "time", "weight")}
        return Rows(y=found["y"], n_classes=int(found["n_classes"]), **optional)

    def predictions(self, batch: int = 0, kinds: tuple[Output, ...] = _OUTPUTS) -> Predictions:
        """Return a batch's predictions, with only these `kinds` of output."""
        names = ["row", "fold", "scored", "has_label", *kinds, *(f"has_{k}" for k in kinds)]
        found = self._arrays(_batch_file(batch), *names)
        outputs = {kind: found[kind] for kind in kinds if kind in found}
        if (scored := found.get("scored")) is None:  # In format 1 every try ran on every fold.
            scored = np.ones((len(found["has_label"]), found["fold"].max() + 1), dtype=bool)
        has = {kind: found[f"has_{kind}"] for kind in outputs}
        return Predictions(found["row"], found["fold"], outputs, has, scored)


def remove_source(folder: Path) -> None:
    """Rewrite a copy of a search without `data.source`. Format 1 kept it, tokens included."""
    with suppress(OSError, ValueError, KeyError):
        record = json.loads((folder / RECORD).read_bytes())
        del record["config"]["data"]["source"]
        write_text(folder / RECORD, json.dumps(record))


def _batch_file(number: int) -> str:
    return f"{BATCHES}/{number}.npz" if number else PREDICTIONS


def arrays_of(evaluation: Evaluation) -> dict[str, np.ndarray]:
    found = evaluation.predictions
    arrays = {"row": found.row, "fold": found.fold, "scored": found.scored}
    arrays |= {str(kind): values for kind, values in found.outputs.items()}
    arrays |= {f"has_{kind}": has for kind, has in found.has.items()}
    return arrays | {"fold_scores": evaluation.fold_scores}


def write_files(
    folder: Path,
    record: Record,
    keys: RowKeys,
    position: np.ndarray,
    rows: Rows,
    arrays: Mapping[Any, np.ndarray],
) -> Files:
    """Write the folder. The record goes last, so a folder that has one is whole."""
    with replacing(folder / KEYS) as scratch:
        scratch.write_bytes(keys.to_bytes())
    described = {"position": position, **vars(rows)}
    if rows.time is not None:  # Their order is all that intervals need, and times are data.
        described["time"] = np.unique(rows.time, return_inverse=True)[1].astype(float)
    _write_arrays(folder / ROWS, described)
    _write_arrays(folder / PREDICTIONS, arrays)
    write_text(folder / RECORD, record.model_dump_json())
    return Files(folder)


def write_batch(
    folder: Path, number: int, record: SearchRecord, arrays: Mapping[str, np.ndarray]
) -> Path:
    text = np.frombuffer(record.model_dump_json().encode(), np.uint8)
    _write_arrays(path := folder / _batch_file(number), {**arrays, "record": text})
    return path


def _write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as scratch:
        np.savez(scratch, **{key: array for key, array in arrays.items() if array is not None})
