"""Matching a user's frame or predictions to the project's rows, by id or by position."""

from typing import Any

import numpy as np
import pandas as pd

from cvledger.core.console import counted
from cvledger.core.errors import UserError
from cvledger.data.reading.names import listed

ID = "id"


def id_columns(index: pd.Index) -> pd.DataFrame:
    """Return the rows' ids as columns: `id`, or under their own names if there are several."""
    frame = index.to_frame(index=False)
    return frame if index.nlevels > 1 else frame.set_axis([ID], axis=1)


def by_id(frame: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """Return the frame indexed by its id columns, if it has them."""
    for names in (list(index.names), [ID]):
        if len(names) == index.nlevels and set(names) <= set(frame.columns):
            return frame.set_index(names)
    return frame


def locate(ids: pd.Index, wanted: pd.Index, others: pd.Index, what: str, side: str) -> np.ndarray:
    """Return each id's place in `wanted`, the rows of this `side`. `others` are the rest."""
    if ids.nlevels != wanted.nlevels:
        raise UserError(
            f"{what} must be indexed by {listed(list(wanted.names))}, as the project's rows are. "
            "Nothing was recorded."
        )
    places = _places(ids, wanted)
    if (unknown := ids[places < 0]).empty:
        return places
    if len(crossing := unknown[_places(unknown, others) >= 0]):
        other = "test" if side == "training" else "training"
        raise UserError(
            f"{what} has {counted(len(crossing), f'{other} row')}, such as {_some(crossing)}. Give "
            f"the {side} rows alone, under the project's index. Nothing was recorded."
        )
    raise UserError(
        f"{what} has {counted(len(unknown), 'id')} that no {side} row has, such as "
        f"{_some(unknown)}. Keep the project's index. Nothing was recorded."
    )


def _places(ids: pd.Index, wanted: pd.Index) -> np.ndarray:
    places = wanted.get_indexer(ids)
    if (places < 0).any() and len(wanted):  # A file does not say which ids are text or dates.
        as_text = _as_text(wanted).get_indexer(_as_text(ids))
        places = np.where(places < 0, as_text, places)
    return places


def _as_text(ids: pd.Index) -> pd.Index:
    columns = [ids.get_level_values(level).astype(str) for level in range(ids.nlevels)]
    return pd.MultiIndex.from_arrays(columns)


def _some(ids: pd.Index) -> str:
    return ", ".join(map(repr, ids[:3].tolist()))


def check_covers(places: np.ndarray, needed: np.ndarray, index: pd.Index, what: str) -> None:
    if len(absent := np.setdiff1d(needed, places)):
        raise UserError(
            f"{what} lacks {counted(len(absent), 'row')}, such as {_some(index[absent])}. Give "
            "every row. Nothing was recorded."
        )


def check_once(repeated: np.ndarray, ids: pd.Index, what: str, fix: str = "") -> None:
    if repeated.any():
        raise UserError(
            f"{what} has some rows more than once, such as {_some(ids[repeated])}. Give each row "
            f"once{fix}. Nothing was recorded."
        )


def check_length(values: Any, wanted: pd.Index, what: str, side: str) -> None:
    if len(values) != len(wanted):
        raise UserError(
            f"{what} has {counted(len(values), 'row')}, and the project has "
            f"{counted(len(wanted), f'{side} row')}. Give one for each, in the project's order or "
            "with its index. Nothing was recorded."
        )


def aligned_frame(X: Any, wanted: pd.Index, others: pd.Index, side: str) -> pd.DataFrame:
    """Return a frame of features with exactly the `wanted` rows, in their order."""
    if isinstance(X, pd.Series):
        X = X.to_frame()
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2 or not isinstance(X, np.ndarray):
            raise UserError(f"X is a {type(X).__name__}. Give a frame with the project's index.")
        check_length(X, wanted, "X", side)
        return pd.DataFrame(X, index=wanted).add_prefix("x")
    if X.columns.has_duplicates:
        raise UserError(f"X has several columns named {listed(X.columns[X.columns.duplicated()])}.")
    if X.index.equals(wanted):
        return X.copy()
    X = by_id(X, wanted)
    places = locate(X.index, wanted, others, "X", side)
    check_once(pd.Index(places).duplicated(), X.index, "X")
    check_covers(places, np.arange(len(wanted)), wanted, "X")
    return X.iloc[np.argsort(places)].set_axis(wanted)
