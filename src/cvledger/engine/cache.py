"""Finished fits on disk: their predictions and scores, never a model or a pickle."""

import hashlib
import json
import os
import re
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np

from cvledger.core.files import replacing
from cvledger.engine.job import FitResult

FORMAT = 2
_ARRAYS = ("outputs", "train_outputs")
_VALUES = ("scores", "train_scores", "warnings", "fit_time", "score_time", "own_output")
_BLOCK = 4096
_OURS = re.compile(r"(\.\d+\.partial\.)?[0-9a-f]{32}\.fit")
_writing = threading.Lock()
"""The threads of a process share the names of its scratch files."""


class DamagedEntry(Exception):
    pass


class FitCache:
    """One file a fit, the least recently used going first. Safe for several processes at once."""

    def __init__(self, folder: Path, *, gb: float) -> None:
        """`gb` is the size limit, in units of 1e9 bytes."""
        self.folder, self.max_bytes = Path(folder), round(gb * 1e9)
        self._room: int | None = None

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.fit"

    def get(self, key: str) -> FitResult | None:
        """Return the stored result, if any. A damaged one is removed, and raises."""
        path = self._path(key)
        try:
            content = path.read_bytes()
        except OSError:
            return None
        intact = content[:32] == _checksum(key, content[32:])
        with suppress(OSError):
            os.utime(path) if intact else path.unlink()
        if not intact:
            raise DamagedEntry(path)
        return _decode(content[32:])

    def put(self, key: str, result: FitResult) -> None:
        """Store a result. Raises OSError if the disk refuses it."""
        content = _encode(result)
        size = _on_disk(32 + len(content))
        if size > self.max_bytes:
            return
        with _writing:
            if self._room is None or self._room < size:
                self._room = self._make_room(size)
            with replacing(self._path(key)) as scratch:
                scratch.write_bytes(_checksum(key, content) + content)
            self._room -= size

    def _make_room(self, needed: int) -> int:
        """Return how much may be written before the next look, since others write here too."""
        entries = []
        with suppress(FileNotFoundError):
            for entry in os.scandir(self.folder):
                if _OURS.fullmatch(entry.name):
                    with suppress(FileNotFoundError):
                        status = entry.stat()
                        entries.append((status.st_mtime_ns, _on_disk(status.st_size), entry.path))
        allowance = max(needed, self.max_bytes // 10)
        excess = sum(size for _, size, _ in entries) + allowance - self.max_bytes
        for _, size, path in sorted(entries):
            if excess <= 0:
                break
            Path(path).unlink(missing_ok=True)
            excess -= size
        return allowance


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def _encode(result: FitResult) -> bytes:
    arrays = [
        (side, kind, array) for side in _ARRAYS for kind, array in getattr(result, side).items()
    ]
    header = {name: getattr(result, name) for name in _VALUES}
    header["arrays"] = [(side, kind, array.dtype.str, array.shape) for side, kind, array in arrays]
    return b"".join([json.dumps(header).encode(), b"\n", *(a.tobytes() for _, _, a in arrays)])


def _decode(content: bytes) -> FitResult:
    offset = content.index(b"\n") + 1
    header = json.loads(content[:offset])
    result = FitResult(**{name: header[name] for name in _VALUES}, reused=True)
    for side, kind, dtype, shape in header["arrays"]:
        array = np.ndarray(shape, dtype, buffer=content, offset=offset)
        getattr(result, side)[kind] = array.copy()
        offset += array.nbytes
    return result
