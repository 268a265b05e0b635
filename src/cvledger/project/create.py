"""`cvledger init DIR`: a new git and DVC project on the user's table."""

import os
import shutil
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.errors import UserError
from cvledger.core.files import write_text
from cvledger.project.survey import how_to_predict, survey, tell
from cvledger.project.template import DATA_SETTINGS, families_for, lay_out, template
from cvledger.project.tools import run_tool

_DVC_CONFIG = """\
[core]
    analytics = false
    check_update = false
[hydra]
    enabled = true
"""


def create(
    folder: Path, data: Path | pd.DataFrame, given: dict[str, Any], metric: str | None
) -> None:
    """Make a project in `folder`. `given` holds keys of the `data` section, such as `target`.

    A time or a group is chosen from the rows, unless `given` has one or has `detect` false.
    A frame is stored as data/raw/data.parquet. The named levels of its index become columns.
    `given["test_data"]` is a second file or frame: the test set, or else rows to predict.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(
            f"{folder} exists and is not an empty folder, and init overwrites nothing. "
            "Give a new folder, or use --here inside a git and DVC project."
        )
    with TemporaryDirectory() as scratch:
        file = _as_file(data, Path(scratch, "data.parquet"))
        if (second := given.get("test_data")) is not None:
            given = given | {"test_data": _as_file(second, Path(scratch, "test.parquet"))}
        _create(folder, file, given, metric)


def _as_file(data: Any, spare: Path) -> Path:
    if isinstance(data, pd.DataFrame):
        _save_frame(data, spare)
        return spare
    if not isinstance(data, str | os.PathLike):
        raise UserError(f"The data is of type {type(data).__name__}. Give a frame or a path.")
    if not (file := Path(data).expanduser()).is_file():
        raise UserError(f"There is no file {file}. Give the path of a table, or a frame.")
    return file


def _create(folder: Path, file: Path, given: dict[str, Any], metric: str | None) -> None:
    found = survey(file, given, metric)
    tell(found, file.name, DATA_SETTINGS)
    raw = layout.RAW / file.name
    copies, paths = {raw: file}, {"path": raw.as_posix()}
    if second := given.get("test_data"):
        same_name = second.name.casefold() == file.name.casefold()
        raw_second = layout.RAW / ("test-" * same_name + second.name)
        copies[raw_second] = second
        paths |= {} if found.unlabelled else {"test_path": raw_second.as_posix()}
    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lay_out(folder, found.data | paths, found.schema, metric, log_target=found.skewed)
        shutil.copyfile(template() / "dvc.yaml", folder / "dvc.yaml")
        (folder / layout.RAW).mkdir(parents=True)
        for copy, original in copies.items():
            shutil.copyfile(original, folder / copy)
        _put_under_version_control(folder, list(copies))
    except BaseException:
        shutil.rmtree(folder)
        if existed:
            folder.mkdir()
        raise
    families = " and ".join(families_for(found.schema))
    say(
        f"Made {folder}, with the families {families} and a sealed test set.",
        f"It reads its own copy of the table, {' and '.join(paths.values())}. "
        f"Make later edits to {'that file' if len(paths) == 1 else 'those files'}.",
        *([how_to_predict(raw_second)] if found.unlabelled else []),
        f"To change how a column is read, edit {DATA_SETTINGS.as_posix()} there.",
        f"Next: cd {folder} && dvc repro",
    )


def _save_frame(frame: pd.DataFrame, file: Path) -> None:
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    names = [str(name) for name in frame.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"The frame has several columns named '{repeated[0]}'. Rename them.")
    pq.write_table(pa.table([_to_arrow(values) for _, values in frame.items()], names=names), file)


def _to_arrow(values: pd.Series) -> pa.Array:
    """Keep a column's type if Parquet has it. Otherwise write its cells as a CSV file would."""
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(values, from_pandas=True)
        stored = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not isinstance(stored, pa.BaseExtensionType):  # Periods and intervals.
            return array
    return pa.array(values.astype(object).map(str, na_action="ignore"), from_pandas=True)


def _put_under_version_control(folder: Path, raw: list[Path]) -> None:
    run_tool("git", "init", "--quiet", "--initial-branch=main", folder=folder)
    write_text(folder / ".dvc/config", _DVC_CONFIG)
    write_text(folder / ".dvc/.gitignore", "/config.local\n/tmp\n/cache\n")
    # DVC keeps the table, so that pushing the project to a git host does not publish it. It runs
    # in a process of its own, since importing it sets up logging and wraps sys.stdout.
    run_tool(sys.executable, "-m", "dvc", "add", "--quiet", *map(Path.as_posix, raw), folder=folder)
    identity = []
    try:
        run_tool("git", "var", "GIT_COMMITTER_IDENT", folder=folder)
    except UserError:
        identity = ["-c", "user.name=cvledger", "-c", "user.email=cvledger@localhost"]
    run_tool("git", "add", "--all", folder=folder)
    run_tool("git", *identity, "commit", "--quiet", "-m", "Start a cvledger project", folder=folder)
