"""The questions of a reviewer: is this claim on record, and does it beat that one?"""

from dataclasses import dataclass
from math import isclose
from typing import Any

import numpy as np

from cvledger.core.console import counted
from cvledger.core.errors import UserError
from cvledger.core.predictions import Estimate
from cvledger.inference.comparison import gain
from cvledger.inference.replay import Replay
from cvledger.ledger.assessment import Assessment
from cvledger.ledger.history import History
from cvledger.ledger.mlflow.writing import snapshot_tag

_SYNC = "Where a DVC remote shares the ledger, the author runs `cvledger sync`."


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


def faults_of(claimed: dict[str, Any], found: Assessment | None, committed: int) -> list[str]:
    """Return what keeps a commit's metrics from passing. Runs after `committed` play no part."""
    if found is None:
        return [f"The ledger does not have the search behind these metrics. {_SYNC}"]
    entry, faults = found.entry, []
    # A run that was deleted in the UI takes no further reports, so its best score must do.
    same_best = isclose(entry.metrics["cv_best"], claimed.get("cv_best") or 0, rel_tol=1e-9)
    if not entry.tag(snapshot_tag(claimed)) and not (entry.deleted and same_best):
        faults.append(
            "The ledger has the search, but no report with these figures. They were edited, "
            "or made against another ledger: run `dvc repro --force --single-item report`. " + _SYNC
        )
    elif claimed.get("test_rows") not in (None, found.figures()["test_rows"]):
        faults.append(
            "The ledger does not bear out the test score: it lacks the look, or searches had "
            "tuned on its rows. Run `dvc repro --force --single-item report`."
        )
    if missing := found.outcome.missing:
        faults.append(
            f"The commit's history has {counted(missing, 'look')} that the ledger lacks. Use the "
            "team's ledger, or copy it with --import-from."
        )
    if refused := claimed.get("looks_refused"):
        faults.append(
            f"The commit asked for {counted(refused, 'look')} that the ledger refused. To go "
            "without, turn test.auto off or lower test.candidates, and run again."
        )
    if "suspected_leak" in (claimed.get("verdict"), found.verdict.name):
        names = ", ".join(leak.name for leak in found.leaks) or "see the report"
        faults.append(f"The verdict is suspected_leak ({names}), so there is no score to claim.")
    looked = [look for look in found.looks if look.key == claimed.get("look")]
    left_out = claimed.get("test") is None and looked and looked[0].time <= committed
    if "unexplained_gap" in (claimed.get("verdict"), left_out and found.verdict.name):
        faults.append("The test score is worse than selection and chance explain.")
    return faults


def claimed_search(metrics: dict[str, Any]) -> str:
    """Return the key that a metrics.json names. Anything but a digest is no key."""
    key = str(metrics.get("search"))
    return key if key.isascii() and key.isalnum() else "none"


def compare(history: History, found: Assessment, revision: str, key: str) -> Comparison:
    """Set the winner against that of the search `key`, on the validation rows that both have."""
    pool, past = found.pool, history.search(key)
    if past is None or past.entry not in pool.searches:
        raise UserError(
            f"The ledger has no search of {revision} on these training rows and this target, so "
            f"there is nothing to compare. If {revision} used another ledger, import it with "
            "--import-from."
        )
    best = history.files(past).search.best
    if reason := pool.tries[best.key].left_out:
        raise UserError(f"The tries of {revision} cannot be compared with these: {reason}.")
    ours, theirs = pool.places[found.record.best.key], pool.places[best.key]
    shared = np.intersect1d(pool.blocks[ours[0]].row, pool.blocks[theirs[0]].row)
    replay = Replay(pool.metric, pool.rows, pool.blocks, on=ours[0], rule=pool.rule, index=shared)
    difference = gain(replay, replay.number(ours), replay.number(theirs))
    return Comparison(revision, best.name, len(shared), difference)
