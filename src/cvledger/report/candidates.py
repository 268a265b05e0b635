"""A search's candidates as one table."""

import numpy as np
import pandas as pd

from cvledger.core.console import counted
from cvledger.ledger.records import SearchRecord

MAX_FOLD_COLUMNS = 50


def stopped_in_words(record: SearchRecord) -> str:
    if not record.stopped:
        return ""
    return (
        f"Stopped early: {record.stopped:,} of {counted(len(record.candidates), 'candidate')}. "
        "A stopped candidate has no rank, but counts in the correction."
    )


def candidate_table(record: SearchRecord, fold_scores: np.ndarray) -> pd.DataFrame:
    """Return one row for each candidate, in the grid's order. Scores keep scikit-learn's sign."""
    any_stopped = record.stopped > 0
    table = pd.DataFrame(
        {
            "family": candidate.family,
            "candidate": candidate.name,
            "winner": number == record.winner,
            "cv_score": candidate.scores[record.metric],
            "cv_std": candidate.std,
            "train_score": candidate.train_score,
            "fit_time": candidate.fit_time,
            **({"threshold": candidate.threshold} if record.rule else {}),
            **{f"cv_{name}": v for name, v in candidate.scores.items() if name != record.metric},
            "error": candidate.error,
            **({"stopped": candidate.stopped} if any_stopped else {}),
        }
        for number, candidate in enumerate(record.candidates)
    )
    table.insert(0, "rank", table["cv_score"].rank(method="min", ascending=False).astype("Int64"))
    # As objects, so that 1 and 1.0, and None and "not of this family", stay apart.
    params = pd.DataFrame(
        [{k: "None" if v is None else v for k, v in c.params.items()} for c in record.candidates],
        dtype=object,
    )
    parts = [table, params.add_prefix("param_")]
    if fold_scores.shape[1] <= MAX_FOLD_COLUMNS:
        parts.append(pd.DataFrame(fold_scores).add_prefix("split").add_suffix("_score"))
    return pd.concat(parts, axis=1)
