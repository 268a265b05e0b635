"""Reading the user's table for `init`, before anything is written."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cvledger.config.schema import CVConfig, DataConfig, SplitConfig
from cvledger.core.console import say
from cvledger.core.errors import UserError, suggest
from cvledger.data.prepare import prepare
from cvledger.data.splitting.settings import check_settings
from cvledger.data.table import Schema
from cvledger.metrics.metric import get_metric

_LISTED = 40
_FLAGS = {f"data.{key}": f"--{key}" for key in ("encoding", "sheet", "decimal", "missing", "task")}
_FLAGS |= {"data.day_first": "--day-first or --month-first", "data.column_names": "--column-names"}


def survey(file: Path, given: dict[str, Any], metric: str | None) -> Schema:
    """Print how each column reads, and return that."""
    config = _data_config(file, given)
    try:
        check_settings(config, SplitConfig(), CVConfig())
        prepared = prepare(config)
    except UserError as error:
        flags = [_FLAGS[setting] for setting in error.settings if setting in _FLAGS]
        raise UserError(
            f"{error} With init, use {' or '.join(flags)}." if flags else error
        ) from None
    schema = prepared.table.schema
    if metric:
        get_metric(metric, n_classes=schema.n_classes, trusted=[metric])
    say(f"Read {file.name}:")
    for kind in dict.fromkeys(schema.kinds.values()):
        names = [
            name if name in schema.features else f"{name} (not a feature)"
            for name in schema.kinds
            if schema.kinds[name] == kind
        ]
        more = f", and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
        say(f"  {kind + ':':12}{', '.join(names[:_LISTED])}{more}")
    say(*prepared.notes)
    return schema


def _data_config(file: Path, given: dict[str, Any]) -> DataConfig:
    options = [key for key in DataConfig.model_fields if key != "path"]
    if unknown := [key for key in given if key not in options]:
        raise UserError(
            f"A new project has no option '{unknown[0]}'. {suggest(unknown[0], options)}"
        )
    if "target" not in given:
        raise UserError("A new project needs the option 'target': the column to predict.")
    try:
        return DataConfig(path=str(file), **given)
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0])
        raise UserError(f"The option '{key}' is {given[key]!r}. {fault['msg']}.") from None
