"""What is known of the winner's test score, and why there may be none."""

from pydantic import BaseModel

OUTCOME = "outcome.json"
SEALED = "The test set is sealed. When the winner is final, run `cvledger test --reason TEXT`."
TUNED = "The test score is withheld: searches had tuned on the rows of its look. Collect new rows."
LOST_LOOK = "The ledger has this look, but its stored predictions are missing or damaged."
NO_TEST_SET = "There is no test set, since split.test_size is 0."


class Outcome(BaseModel):
    key: str | None = None  # of the winner's look, taken or not; None without a test set
    looks: dict[int, str] = {}  # the key of each candidate's look, by its number
    same_model: str | None = None  # a look at the winner under another threshold
    curve: str | None = None  # the parameter that the looks run along
    withheld: str | None = None  # why the winner has no look
    refused: int = 0  # looks that were asked for and not granted
    missing: int = 0  # looks that git's history has and the ledger lacks
    rows_seen: float | None = None
    budget: int
