"""CSV files that are safe to open in a spreadsheet."""

from pathlib import Path
from typing import Any

import pandas as pd

from cvledger.core.files import replacing

_FORMULA = r"\s*[=+\-@]|[\t\r\n]"
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Write the frame. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    columns = [_defused(values) for _, values in frame.items()]
    safe = pd.concat(columns, axis=1) if columns else frame
    header: Any = _defused(pd.Series(frame.columns, dtype=object)).tolist()
    with replacing(Path(path)) as scratch:
        safe.to_csv(scratch, index=False, header=header, lineterminator="\n")


def _defused(values: pd.Series) -> pd.Series:
    if values.dtype.kind in "biufmM":
        return values
    text = values.astype(object).astype("str").str.replace(r"\r\n?", "\n", regex=True)
    formula = text.str.match(f"(?:{_FORMULA})") & ~text.str.fullmatch(_NUMBER)
    return text.mask(formula, "'" + text)
