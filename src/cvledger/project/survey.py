"""Reading the user's table for `init`, and choosing its split, before anything is written."""

import filecmp
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from cvledger.config.documents import read_yaml
from cvledger.config.schema import CVConfig, DataConfig, SplitConfig
from cvledger.core.console import say
from cvledger.core.errors import UserError, suggest
from cvledger.core.leaks import Leak
from cvledger.data.prepare import Prepared, prepare
from cvledger.data.reading.conform import find_features
from cvledger.data.reading.pair import has_labels
from cvledger.data.reading.sources import read_cells
from cvledger.data.splitting.findings import Choice, choose_split, find_leaks
from cvledger.data.splitting.folds import make_folds
from cvledger.data.splitting.settings import check_settings
from cvledger.data.splitting.split import split_table
from cvledger.data.table import Schema, Table
from cvledger.metrics.metric import get_metric
from cvledger.project.template import DATA_SETTINGS, template

_LISTED = 40
_SKEWED = 1.0  # The usual bound for "highly skewed". An exponential distribution has 2.
_INIT_ONLY = ("detect", "test_data")
_FLAGS = {f"data.{key}": f"--{key}" for key in ("encoding", "sheet", "decimal", "missing", "task")}
_FLAGS |= {"data.day_first": "--day-first or --month-first", "data.column_names": "--column-names"}
_FLAGS |= {"data.drop": "--drop"}


@dataclass(frozen=True)
class Survey:
    """`data` holds the keys for conf/data, given and chosen. `leaks` are those that remain.

    A test file with labels is `data["test_path"]`, and one without them is `unlabelled`.
    """

    schema: Schema
    data: dict[str, Any]
    choices: list[Choice]
    leaks: list[Leak]
    notes: list[str]
    skewed: bool  # the target, so that its logarithm is worth a try
    unlabelled: Path | None = None


def survey(file: Path, given: dict[str, Any], metric: str | None) -> Survey:
    """Read the table as a new project will.

    `given` holds keys of the `data` section. Unless it has a time or a group, or `detect` is
    false there, they are chosen from the rows. Its `test_data` is the path of a second file.
    """
    if "test_path" in given:
        raise UserError("A new project has no option 'test_path'. Did you mean 'test_data'?")
    data = {key: value for key, value in given.items() if key not in _INIT_ONLY}
    unlabelled = None
    try:
        prepared = _read(file, data)
        if second := given.get("test_data"):
            if pair := _as_pair(file, second, data, prepared.table.schema):
                data, prepared = pair
            else:
                unlabelled = second
    except UserError as error:
        if flags := [_FLAGS[setting] for setting in error.settings if setting in _FLAGS]:
            raise UserError(f"{error} With init, use {' or '.join(flags)}.") from None
        raise
    schema = prepared.table.schema
    if metric:
        get_metric(metric, n_classes=schema.n_classes, trusted=[metric])
    if given.get("detect", True) and schema.time is None and schema.group is None:
        for choices in _options(prepared):
            chosen = data | {choice.setting: choice.value for choice in choices}
            if other := _if_it_splits(file, chosen):
                return replace(_found(other, chosen, choices), unlabelled=unlabelled)
    return replace(_found(prepared, data, []), unlabelled=unlabelled)


def _found(prepared: Prepared, data: dict[str, Any], choices: list[Choice]) -> Survey:
    train = _training_rows(prepared)
    leaks, skewed = (find_leaks(train), is_skewed(train)) if train else ([], False)
    return Survey(prepared.table.schema, data, choices, leaks, prepared.notes, skewed)


def is_skewed(train: Table) -> bool:
    """Tell whether the target is positive, with a long upper tail that its logarithm shortens."""
    if train.schema.classes or train.y.min() <= 0:
        return False
    plain, logged = pd.Series(train.y).skew(), pd.Series(np.log(train.y)).skew()
    return bool(plain > _SKEWED and abs(logged) < plain)


def tell(found: Survey, name: str, settings_file: Path) -> None:
    """Print how each column of the table `name` reads, and what was chosen."""
    schema = found.schema
    say(f"Read {name}:")
    for kind in dict.fromkeys(schema.kinds.values()):
        names = [
            name if name in schema.features else f"{name} (not a feature)"
            for name in schema.kinds
            if schema.kinds[name] == kind
        ]
        more = f", and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
        say(f"  {kind + ':':12}{', '.join(names[:_LISTED])}{more}")
    say(*found.notes)
    for choice in found.choices:
        say(
            f"Set data.{choice.setting}, since {choice.reason}. "
            f"To undo it, write `{choice.setting}: null` in {settings_file.as_posix()}."
        )
    if found.skewed:
        say(
            f"'{schema.target}' is positive and skewed, so each candidate is also tried on its "
            "logarithm. To undo it, remove `log_target` in conf/model/."
        )
    say(*(f"Suspected leak: {leak.message}" for leak in found.leaks))


def how_to_predict(file: Path) -> str:
    """Say what to do with a test file that has no labels. `file` is its path in the project."""
    return (
        f"{file.name} has no labels, so the test set is drawn from the training file. After the "
        f"run, label it with: cvledger predict {shlex.quote(file.as_posix())} -o predictions.csv"
    )


def _as_pair(
    file: Path, second: Path, data: dict[str, Any], schema: Schema
) -> tuple[dict[str, Any], Prepared] | None:
    """Return the settings and the table of both files, or None if the second has no labels."""
    if second.is_file() and filecmp.cmp(file, second, shallow=False):
        raise UserError(f"The test data, {second.name}, is the training data again. Give another.")
    config = _config(file, data)
    reading = {"encoding": config.encoding, "sheet": config.sheet, "layouts": schema.layouts}
    cells = read_cells(second, list(schema.features), **reading)  # type: ignore[arg-type]
    if not has_labels(cells, schema.target, config):
        find_features(list(cells.columns), schema)  # Refuse now what `predict` would.
        return None
    # A column that numbers each file from 1 would not look like an identifier in both together.
    kinds = {name: kind for name, kind in schema.kinds.items() if kind == "identifier"}
    data = data | {"test_path": str(second), "columns": kinds | config.columns}
    prepared = _read(file, data)
    notes = split_table(prepared.table, prepared.keys, SplitConfig()).notes
    return data, replace(prepared, notes=[*prepared.notes, *notes])


def _read(file: Path, data: dict[str, Any]) -> Prepared:
    return prepare(_config(file, data))


def _config(file: Path, data: dict[str, Any]) -> DataConfig:
    options = [key for key in DataConfig.model_fields if key != "path"]
    if unknown := [key for key in data if key not in options]:
        hint = suggest(unknown[0], [*options, *_INIT_ONLY])
        raise UserError(f"A new project has no option '{unknown[0]}'. {hint}")
    if "target" not in data:
        raise UserError("A new project needs the option 'target': the column to predict.")
    defaults = read_yaml(template() / DATA_SETTINGS)
    try:
        config = DataConfig.model_validate({**defaults, **data, "path": str(file)})
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0])
        raise UserError(f"The option '{key}' is {data[key]!r}. {fault['msg']}.") from None
    check_settings(config, SplitConfig(), CVConfig())
    return config


def _if_it_splits(file: Path, data: dict[str, Any]) -> Prepared | None:
    """Read the table with these settings, unless its first run would then be refused."""
    try:
        prepared = _read(file, data)
        make_folds(split_table(prepared.table, prepared.keys, SplitConfig()).train, CVConfig())
    except UserError:
        return None
    return prepared


def _options(prepared: Prepared) -> list[list[Choice]]:
    """Ask all rows, then the training rows alone, on which a verdict would rest."""
    if options := choose_split(prepared.table):
        return options
    train = _training_rows(prepared)
    return choose_split(train, only_leaks=True) if train else []


def _training_rows(prepared: Prepared) -> Table | None:
    try:
        return split_table(prepared.table, prepared.keys, SplitConfig()).train
    except UserError:  # The user may yet set another split. If not, the first run says why.
        return None
