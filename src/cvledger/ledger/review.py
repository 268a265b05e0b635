"""The questions of a reviewer: is this claim on record, and does it beat that one?"""

from dataclasses import dataclass
from math import isclose
from typing import Any

import numpy as np

from cvledger.core.console import counted
from cvledger.core.errors import UserError
from cvledger.core.predictions import Estimate, OutOfFold
from cvledger.inference.comparison import difference
from cvledger.ledger.mlflow.writing import snapshot_tag
from cvledger.ledger.pool import on_todays_rows
from cvledger.ledger.standing import Standing


@dataclass(frozen=True)
class Comparison:
    revision: str
    winner: str  # that revision's
    rows: int
    difference: Estimate  # ours minus theirs; above 0 is better, for losses too

    @property
    def answer(self) -> str:
        if self.difference.low > 0:
            return "better"
        return "worse" if self.difference.high < 0 else "undecided"


def faults_of(claimed: dict[str, Any], standing: Standing | None, committed: int) -> list[str]:
    """Return what keeps a commit's metrics from passing. Runs after `committed` play no part."""
    if standing is None:
        return ["The ledger does not have the search behind these metrics."]
    entry, faults = standing.history.entry, []
    # A run that was deleted in the UI takes no further reports, so its best score must do.
    same_best = isclose(entry.metrics["cv_best"], claimed.get("cv_best") or 0, rel_tol=1e-9)
    if not entry.tag(snapshot_tag(claimed)) and not (entry.deleted and same_best):
        faults.append(
            "The ledger has the search, but no report with these figures. They were edited, "
            "or made against another ledger: run `dvc repro --force --single-item report`."
        )
    elif claimed.get("test_rows") not in (None, standing.figures()["test_rows"]):
        faults.append(
            "The ledger does not bear out the test score: it lacks the look, or searches had "
            "tuned on its rows. Run `dvc repro --force --single-item report`."
        )
    if refused := claimed.get("looks_refused"):
        faults.append(
            f"The commit asked for {counted(refused, 'look')} that the ledger refused. To go "
            "without, remove the approval from looks.yaml or turn test.auto off, and run again."
        )
    looked = [
        past.entry for past in standing.history.looks if past.entry.key == claimed.get("look")
    ]
    left_out = claimed.get("test") is None and looked and looked[0].time <= committed
    if "unexplained_gap" in (claimed.get("verdict"), left_out and standing.verdict.name):
        faults.append("The test score is worse than selection and chance explain.")
    return faults


def claimed_search(metrics: dict[str, Any]) -> str:
    """Return the key that a metrics.json names. Anything but a digest is no key."""
    key = str(metrics.get("search"))
    return key if key.isascii() and key.isalnum() else "none"


def compare(standing: Standing, revision: str, key: str) -> Comparison:
    """Set the winner against that of the search `key`, on the validation rows that both have."""
    history, pool, record = standing.history, standing.pool, standing.record
    past = next((past for past in pool.searches if past.entry.key == key), None)
    if past is None:
        raise UserError(
            f"The ledger has no search of {revision} on these training rows and this target, so "
            f"there is nothing to compare. If {revision} used another ledger, import it with "
            "--import-from."
        )
    theirs = record if key == record.key else history.store.files(past.entry).search
    blocks, ours = list(pool.blocks), pool.places[record.best.key]
    if (place := pool.places.get(theirs.best.key)) is None:
        validated = np.zeros(len(history.files.position), dtype=bool)
        validated[blocks[ours[0]].row] = True
        loaded = on_todays_rows(history, past, standing.metric, standing.rule, validated, 0)
        if isinstance(loaded, str) or not loaded[1][theirs.winner]:
            reason = loaded if isinstance(loaded, str) else "its winner cannot give this metric"
            raise UserError(f"The tries of {revision} cannot be compared with these: {reason}.")
        tries, has = loaded
        place = len(blocks), int(has[: theirs.winner].sum())
        blocks.append(OutOfFold(tries.row, tries.fold, tries.values[has]))
    estimate = difference(
        standing.metric, history.files.rows, blocks, ours, place, rule=standing.rule
    )
    rows = len(np.intersect1d(blocks[ours[0]].row, blocks[place[0]].row))
    return Comparison(revision, theirs.best.name, rows, estimate)
