"""Copies that a split or its folds leave on two sides."""

import pandas as pd

from cvledger.core.leaks import Leak
from cvledger.data.table import Table

# A model that recalls this share of the rows can lower its error by as much.
_FLATTERING_SHARE = 0.03
_FEWEST_ROWS = 10


def find_parted_copies(train: Table) -> list[Leak]:
    """Return a leak if enough validation or test rows can be looked up among the fitted ones."""
    # `split=random` is asked for to match another tool's numbers, and copies share their time.
    if not train.whole_units or train.time is not None:
        return []
    parted = (pd.Series(train.unit).groupby(train.copies).transform("nunique") > 1).sum()
    if parted >= max(_FEWEST_ROWS, _FLATTERING_SHARE * len(train)):
        cause = f"Folds may part {parted / len(train):.0%} of the training rows from their copies"
    elif train.copied_test_share >= _FLATTERING_SHARE:
        cause = f"The training rows hold copies of {train.copied_test_share:.0%} of the test rows"
    else:
        return []
    fix = "Remove them from the file"
    if train.together == "obvious":
        fix = "Set data.copies to all, which changes the split, or remove them from the file"
    return [Leak("copies", "copies", f"{cause}, exact or near. {fix}.")]
