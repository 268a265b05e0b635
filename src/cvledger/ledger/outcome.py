"""What `test-evaluate` did in one run, and which test rows a new look may use."""

import numpy as np
from pydantic import BaseModel

from cvledger.core.console import counted

OUTCOME = "outcome.json"
MIN_ROWS = 20
SEALED = "The test set is sealed. When the winner is final, run `cvledger test --reason TEXT`."
TUNED = "The test score is withheld: searches had tuned on the rows of its look. Collect new rows."
NO_TEST_SET = "There is no test set, since split.test_size is 0."


class Outcome(BaseModel):
    key: str | None = None  # of the winner's look at these test rows, taken or not
    looks: dict[int, str] = {}  # each look's key, by candidate number
    curve: str | None = None  # the parameter that the looks run along
    withheld: str | None = None  # why the winner has no test score
    refused: int = 0  # looks that were asked for and not granted
    rows_seen: float | None = None
    budget: int


def usable_rows(tuned: np.ndarray, looks: np.ndarray, budget: int) -> np.ndarray:
    """Return a mask of the test rows for one more look. It is all False if too few are left."""
    usable = ~tuned & (looks < budget)
    return usable & (usable.sum() >= min(MIN_ROWS, len(usable)))


def why_refused(tuned: np.ndarray, looks: np.ndarray, budget: int) -> str:
    spent = ~tuned & (looks >= budget)
    causes = []
    ways = ["collect new rows, which bring a fresh budget"]
    if tuned.any():
        causes.append(f"{tuned.sum():,} were tuned on by earlier searches")
        ways.append("return to the earlier split, if no search has tuned on its test rows")
    if spent.any():
        causes.append(f"{spent.sum():,} have had their {counted(budget, 'look')}")
        ways.append("raise test.budget, which widens the interval")
    left = int((~tuned & ~spent).sum())
    rest = f"The other {left} are fewer than the {MIN_ROWS} that a score needs. " if left else ""
    return (
        f"Of the {len(tuned):,} test rows, {' and '.join(causes)}. {rest}"
        f"Ways forward: {'; or '.join(ways)}."
    )
