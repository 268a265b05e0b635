"""Writes that leave either the whole file or none of it."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any


@contextmanager
def scratch_for(path: Path) -> Iterator[Path]:
    """Yield a path beside `path` with the same suffix, and remove its file afterwards."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.partial.{path.name}")
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` if the block succeeds."""
    with scratch_for(path) as scratch:
        yield scratch
        scratch.replace(path)


def remove_leftovers(folder: Path, *, below: bool = False) -> None:
    """Remove the scratch files of processes that were killed, also in the folders `below`."""
    for path in list((folder.rglob if below else folder.glob)(".[0-9]*.partial.*")):
        import psutil

        owner = path.name.split(".")[1]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            with suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
