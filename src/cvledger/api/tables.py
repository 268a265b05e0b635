"""The tables that leave for other tools, and the file of predictions that comes back."""

from pathlib import Path

import numpy as np
import pandas as pd

from cvledger.api.aligning import id_columns
from cvledger.api.outside import FOLD, LABEL, PREDICTION, PROBABILITY, TRAINS_FROM
from cvledger.core.predictions import Outputs
from cvledger.data.reading.columns import Style, read_column
from cvledger.data.reading.kinds import value_kind
from cvledger.data.reading.names import name_key
from cvledger.data.reading.numbers import decimal_shown
from cvledger.data.reading.sources import read_cells
from cvledger.data.splitting.folds import Folds
from cvledger.data.table import Table, as_written
from cvledger.metrics.metric import Metric


def _slots(train: Table, row: np.ndarray, fold: np.ndarray) -> pd.DataFrame:
    return id_columns(train.index[row]).assign(**{FOLD: fold, LABEL: train.labels.to_numpy()[row]})


def folds_table(train: Table, folds: Folds) -> pd.DataFrame:
    """Return a line for each row of each fold. A row that only ever trains has an empty fold."""
    held = [rows for _, rows in folds.splits]
    row, fold = np.concatenate(held), np.repeat(np.arange(len(held)), list(map(len, held)))
    rest = np.setdiff1d(np.arange(len(train)), row)
    row, fold = np.append(rest, row), np.append(np.full(len(rest), np.nan), fold)
    table = _slots(train, row, fold).astype({FOLD: "Int64"})
    if train.time is not None:  # Forward in time, a fold does not train on all the others.
        first = np.full(len(train), np.nan)
        for number in reversed(range(len(held))):
            first[folds.splits[number][0]] = number
        table[TRAINS_FROM] = pd.array(first[row], dtype="Int64")
    return table


def predictions_table(
    train: Table, row: np.ndarray, fold: np.ndarray, outputs: Outputs, metric: Metric
) -> pd.DataFrame:
    """Return a line for each prediction. `prediction` is what the metric reads, if one number."""
    schema, table = train.schema, _slots(train, row, fold)
    ranked = outputs.get("proba", outputs.get("score"))
    if ranked is not None and ranked.ndim == 1 and "label" not in metric.reads:
        table[PREDICTION] = ranked
    else:
        table[PREDICTION] = schema.labels[outputs["label"]] if schema.classes else outputs["label"]
    if (proba := outputs.get("proba")) is not None:
        proba = np.column_stack([1 - proba, proba]) if proba.ndim == 1 else proba
        names = [PROBABILITY + label for label in schema.classes]
        table = pd.concat([table, pd.DataFrame(proba, columns=names)], axis=1)
    return table


def read_predictions(path: Path, train: Table, encoding: str, sheet: str | None) -> pd.DataFrame:
    """Read a file of predictions in any format that a project's data may have."""
    ids = [str(name) for name in id_columns(train.index[:0])]
    known = {
        name_key(name): name for name in (*ids, *map(str, train.index.names), FOLD, PREDICTION)
    }
    cells = read_cells(path, [], encoding=encoding, sheet=sheet)
    style = Style(decimal_shown(cells.columns.values()), separator=cells.separator)
    columns = {}
    for written, raw in cells.columns.items():
        name, column = known.get(name_key(written), written), read_column(written, raw, style)
        if name in (*ids, *train.index.names):
            words = raw.to_pandas().astype("str")
            # `cvledger folds` puts an apostrophe before text that a spreadsheet would run.
            words = words.str.replace(r"^'(?=\s*[=+\-@])", "", regex=True)
            as_text = any(level.kind == "O" for level in id_columns(train.index[:1]).dtypes)
            columns[name] = pd.Index(words) if as_text else as_written(words)
        elif value_kind(column) == "number" or column.words is None:
            columns[name] = pd.Index(column.as_numbers())
        else:
            columns[name] = pd.Index(column.as_words())
    return pd.DataFrame(columns)
