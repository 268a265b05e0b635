"""Values that `pd.read_csv` changes: it reads `None` and `NA` as missing, and `007` as 7.

MLflow's server reads CSV with it, and so do most callers of a model. `Schema.fragile` lists such
values among those of the training table. With that list, a value that has been changed is put
back if only one could have been meant, and the rows are refused if several could. Files are read
by the same rules, so that every way to the model gives the same predictions.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from cvledger.core.errors import UserError
from cvledger.data.reading.names import listed

_MISSING_TO_PANDAS = {
    *("#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
}
_NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?|(?i:inf|infinity))"
_EMPTY = ""
_THOUSAND = "1.000"
_AS_TEXT = (
    "Read the file with pd.read_csv(..., dtype=str, keep_default_na=False), or send JSON in which "
    "the column holds text"
)


def fragile_values(values: np.ndarray | pd.Series, kind: str, decimal: str | None) -> list[str]:
    """Return a feature's values that pandas would change, with those it could confuse them with."""
    if kind == "number":
        known = np.asarray(values)[~np.isnan(values)] if decimal == "," else np.zeros(0)
        grouped = (np.abs(known) >= 1000).any() and (known == np.rint(known)).all()
        return [_THOUSAND] if grouped else []
    if kind not in ("category", "text"):
        return []
    words = pd.Series(values)
    found = sorted(words[words.isin(_MISSING_TO_PANDAS)].unique())
    found += [_EMPTY] if found and words.isna().any() else []
    numbers = _numbers_among(words) if kind == "category" else []
    return found + (sorted(numbers) if any(word != _written(word) for word in numbers) else [])


def restore(words: pd.Series, fragile: Sequence[str]) -> pd.Series:
    """Replace each word by the only known one that pandas would read alike, if there is one."""
    groups = _groups(fragile)
    if len(alike := groups.get(None, [_EMPTY])) == 1:
        lost = words.isna() | words.isin(_MISSING_TO_PANDAS)
        words = words.mask(lost, alike[0] or np.nan)
    if groups.keys() - {None}:
        meant = {word: groups.get(Decimal(word), ()) for word in _numbers_among(words)}
        changes = {word: known[0] for word, known in meant.items() if len(known) == 1}
        words = words.mask(words.isin(changes), words.map(changes))
    return words


def check_not_lost(name: str, values: pd.Series, kind: str, fragile: Sequence[str]) -> None:
    """Refuse a frame's column in which pandas may have made two known values into one."""
    if kind == "number":
        if fragile and values.dtype.kind == "f" and (values % 1 > 0).any():
            raise UserError(
                f"Column '{name}' has fractions, but held whole numbers in a file where "
                f"{_THOUSAND} is a thousand. Read it with pd.read_csv(..., decimal=',', "
                "thousands='.'), or send the numbers as text."
            )
        return
    groups = _groups(fragile)
    distinct = values.dropna().unique().tolist() if fragile else []
    # One such word that has survived shows that the frame was not read with pandas' defaults.
    intact = any(value in _MISSING_TO_PANDAS or value == _EMPTY for value in distinct)
    if len(alike := groups.get(None, ())) > 1 and values.isna().any() and not intact:
        words = [word for word in alike if word]
        raise UserError(
            f"Column '{name}' has missing values. pd.read_csv, which MLflow's server also uses for "
            f"CSV, makes them of {listed(words)} and of empty cells, which the model tells apart. "
            f'{_AS_TEXT}, with "" for an empty cell. Or list {listed(words)} in data.missing, and '
            "train again."
        )
    for value in distinct:
        if not isinstance(value, int | float | np.number) or isinstance(value, bool):
            continue
        if len(alike := groups.get(Decimal(str(value)), ())) > 1:
            raise UserError(
                f"Column '{name}' has the number {value}, which may stand for any of the codes "
                f"{listed(alike)}. {_AS_TEXT}."
            )
        if isinstance(value, float | np.floating) and 2**53 <= abs(float(value)) < np.inf:
            raise UserError(
                f"Column '{name}' has the code {value} as a float, which has lost its last digits. "
                f"{_AS_TEXT}."
            )


def _numbers_among(words: pd.Series) -> list[str]:
    distinct = pd.Series(words.dropna().unique(), dtype="str")
    return distinct[distinct.str.fullmatch(_NUMBER)].tolist()


def _written(word: str) -> str:
    """Return a number as it comes back from a column of floats."""
    return repr(float(word)).removesuffix(".0")


def _groups(fragile: Iterable[str]) -> dict[Decimal | None, list[str]]:
    """Group known values by what pandas makes of them: a number, or None for missing."""
    groups = defaultdict(list)
    for word in fragile:
        is_missing = word == _EMPTY or word in _MISSING_TO_PANDAS
        groups[None if is_missing else Decimal(word)].append(word)
    return dict(groups)
