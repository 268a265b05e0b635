"""New rows, brought into the form that a model was trained on."""

import numpy as np
import pandas as pd
import pyarrow as pa

from cvledger.core.console import counted
from cvledger.core.errors import UserError
from cvledger.data.reading.columns import Style, read_column
from cvledger.data.reading.fragile import check_not_lost, restore
from cvledger.data.reading.kinds import feature_values
from cvledger.data.reading.names import Names, listed
from cvledger.data.reading.numbers import decimal_shown
from cvledger.data.reading.scalars import from_values
from cvledger.data.reading.spelling import respell
from cvledger.data.table import Schema


def conform(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """Return the features of a frame whose columns have any order, letter case and types."""
    labels = [str(label) for label in frame.columns]
    cells = {}
    for name, label in find_features(labels, schema).items():
        if labels.count(label) > 1:
            raise UserError(f"The rows have several columns named '{label}'. Remove all but one.")
        values = frame.iloc[:, labels.index(label)]
        check_not_lost(name, values, schema.features[name], schema.fragile.get(name, ()))
        mixed = values.dtype == object or isinstance(values.dtype, pd.CategoricalDtype)
        array = (
            from_values(values.astype(object).where(values.notna(), None).tolist())
            if mixed
            else values
        )
        cells[name] = pa.chunked_array(pa.table({"": array})[0])
    features = read_features(cells, schema, np.arange(len(frame)) + 1, ",")[0]
    return features.set_axis(frame.index)


def find_features(columns: list[str], schema: Schema) -> dict[str, str]:
    """Return the column that holds each feature."""
    names = Names(columns)
    found = {feature: names.get(feature) for feature in schema.features}
    # `x_1` may stand in for `x1`, unless it is a feature itself.
    taken = {column for feature, column in found.items() if column == feature}
    if absent := [
        f for f, column in found.items() if column != f and (not column or column in taken)
    ]:
        raise UserError(
            f"The model needs {listed(absent, 20)}, but the rows have no such column. "
            f"They have {listed(columns, 20)}."
        )
    return {feature: str(column) for feature, column in found.items()}


def read_features(
    cells: dict[str, pa.ChunkedArray], schema: Schema, rows: np.ndarray, separator: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """Read each feature as its kind, with notes on the cells that the model cannot use."""
    numeric = (cells[name] for name, kind in schema.features.items() if kind == "number")
    decimal = decimal_shown(numeric) or schema.decimal
    style = Style(decimal, schema.day_first, schema.missing, separator, notations=schema.notations)
    features, notes = {}, []
    for name, kind in schema.features.items():
        column = read_column(name, cells[name], style, words=kind in ("category", "text"))
        features[name], said = feature_values(name, column, kind, rows)
        if kind in ("category", "text") and name in schema.fragile:  # Version 0.1.0 listed none.
            features[name] = restore(pd.Series(features[name]), schema.fragile[name])
        if name in schema.spellings:
            features[name] = respell(pd.Series(features[name]), schema.spellings[name])[0]
            known = pd.Series(features[name]).dropna()
            if len(new := known[~known.isin(schema.spellings[name])]):
                said.append(
                    f"Column '{name}' has values that the model never saw, in "
                    f"{counted(len(new), 'row')}: {listed(new.unique().tolist())}. "
                    f"It knows {listed(schema.spellings[name])}."
                )
        notes += said
    return pd.DataFrame(features, copy=False), notes
