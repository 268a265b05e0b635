"""Codes that look like numbers, as those of diagnoses do: `0117` is not `117`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cvledger.data.reading.spelling import matches


def clashing(words: pa.Array, numbers: np.ndarray) -> np.ndarray:
    """Mark the words that would merge if they were read as numbers: `0117` and `117`.

    So would `3.1` and `3.10`. But `1`, `1.0` and `1.000000` are how programs write one number.
    """
    shared = pd.Series(numbers).duplicated(keep=False).to_numpy() & ~np.isnan(numbers)
    places = np.flatnonzero(shared)
    places = places[matches(words.take(places), r"^\d+(\.\d{1,3})?$")]
    # The zeros after a whole number's point mean nothing.
    forms = pc.replace_substring_regex(words.take(places), r"\.0+$", "").to_pandas()
    marked = np.zeros(len(words), bool)
    marked[places] = forms.groupby(numbers[places]).transform("nunique") > 1
    return marked


def has_leading_zeros(cells: pa.Array | pa.ChunkedArray) -> bool:
    """Say whether some whole numbers start with zeros that do not pad all to one width."""
    padded = cells.filter(pc.starts_with(cells, "0"))
    padded = padded.filter(matches(padded, r"^0\d{2,}$"))
    if not len(padded):
        return False
    width = pc.max(pc.binary_length(padded)).as_py()
    return bool(matches(cells, rf"^\d{{2,{min(width, 100) - 1}}}$").any())


def lettered(words: pa.Array) -> np.ndarray:
    """Mark the codes that have a letter or two before their digits: `V10`, `E849.0`."""
    return matches(words, r"^[A-Za-z]{1,2}\d+(\.\d+)?$")
