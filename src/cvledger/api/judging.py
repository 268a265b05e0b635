"""A try set against the ledger, and a look at it: what `Project.audit` and `Project.test` do."""

from typing import Any

import numpy as np
import pandas as pd

from cvledger.api.aligning import aligned_frame
from cvledger.api.outside import check_same_form, for_test_rows
from cvledger.api.refitting import Source, check_predicts_as_then
from cvledger.api.session import Session
from cvledger.core.console import say
from cvledger.core.errors import UserError
from cvledger.core.predictions import Outputs, apply_threshold, finest
from cvledger.data.splitting.findings import find_leaks
from cvledger.engine.fitting import predict
from cvledger.inference.correction import estimate
from cvledger.ledger.assessment import Assessment
from cvledger.ledger.history import History
from cvledger.ledger.identity import same_output, scale_of
from cvledger.ledger.looks import Model, TestRows
from cvledger.ledger.outcome import LOST_LOOK, NO_TEST_SET
from cvledger.ledger.pool import Pool, PoolTry
from cvledger.ledger.winners import Chosen, as_winner, predictions_of
from cvledger.model.tuning import fit_winner
from cvledger.project.assessing import assess_on_record
from cvledger.project.looking import approve, committed_looks, refuse_if_behind
from cvledger.report.audit import iso_time

SEALED = 'The test set is sealed. When the winner is final, call `project.test("REASON")`.'


def _chosen(session: Session, history: History, tried: PoolTry) -> Chosen:
    if tried.left_out:
        raise UserError(
            f"{tried.candidate.name} is among the tries that are left out of the correction, as "
            f"{tried.left_out}. Evaluate it on the project's folds."
        )
    if stopped := tried.candidate.stopped:
        raise UserError(
            f"{tried.candidate.name} was stopped {stopped}, so it has no score. Give it all folds "
            f"with project.evaluate(project['{tried.key}'].estimator), and use that try."
        )
    chosen = as_winner(history, session.pool(history), tried, session.rows.tuning.rule)
    if chosen.record.format == 1:  # It was stored without a check for leaks.
        chosen.record.leaks = find_leaks(session.rows.train)
    return chosen


def _assess(
    session: Session, history: History, chosen: Chosen, look: str | None = None
) -> Assessment:
    config, test = session.config, session.rows.test
    return assess_on_record(history, chosen, config, test, session.root, sealed=SEALED, look=look)


def assess_try(session: Session, history: History, tried: PoolTry) -> Assessment:
    return _assess(session, history, _chosen(session, history, tried))


def look_at_try(
    session: Session,
    history: History,
    tried: PoolTry,
    source: Source | None,
    reason: str,
    *,
    predictions: Any,
    X: Any,
    anyway: bool,
) -> Assessment:
    """Spend a look on a try: refitted from its `source`, or by the `predictions` given."""
    config, tuning, test = session.config, session.rows.tuning, session.rows.test
    if not len(test):
        raise UserError(f"{NO_TEST_SET} Set it to a share, such as 0.2.")
    chosen = _chosen(session, history, tried)
    if source:
        check_predicts_as_then(source, tried, predictions_of(history, tried), session)
    outputs = _outputs(session, source, predictions, X)
    threshold = chosen.record.best.threshold
    needed = [tuning.metric.reads, *([(finest(chosen.outputs),)] if threshold is not None else [])]
    if lacking := [kinds for kinds in needed if not outputs.keys() & kinds]:
        raise UserError(
            f"These predictions give no {' or '.join(lacking[0])}, which the try is judged by. "
            "Give them in the form of its out-of-fold predictions. No look was spent."
        )
    if source is None and not anyway:
        check_same_form(outputs, chosen.outputs, test.schema)
    assert tried.record is not None
    model = Model(tried.key, tried.candidate.name, tried.search.key, tried.record.data, threshold)

    def before(announcement: str) -> None:
        say(announcement)
        if not anyway:
            refuse_if_behind(session.pool(history), tried.key, "anyway=True")

    rows = TestRows(history, test, tuning.metric, config.test.budget, committed_looks(session.root))
    match = rows.take(
        model,
        apply_threshold(outputs, threshold),
        reason,
        origin=session.origin,
        experiment=config.tracking.experiment,
        before=before,
    )
    if match.look is None:
        raise UserError(LOST_LOOK)
    approve(session.root, config, match.key, model, reason)
    rows.publish(match.look, tuning.metrics)
    # The look may have brought in the team's searches, which the correction must count.
    chosen = _chosen(session, history, session.pool(history).tries[tried.key])
    return _assess(session, history, chosen, match.key)


def _outputs(session: Session, source: Source | None, predictions: Any, X: Any) -> Outputs:
    train, test = session.rows.train, session.rows.test
    if predictions is not None:
        given = for_test_rows(predictions, test, train.index, session.rows.tuning.metric)
        if source is None:
            return given
    assert source is not None
    model = fit_winner(source.candidate, source.train, source.config)
    outputs = predict(model, _test_features(session, source, X), train.schema.n_classes)
    if predictions is not None:
        kind = finest(given)
        if kind not in outputs or not same_output(given[kind], outputs[kind], scale_of(train.rows)):
            raise UserError(
                "These are not the predictions of that try, which cvledger can fit itself. Leave "
                "them out, or `record` their model's out-of-fold predictions and test that try. "
                "No look was spent."
            )
    return outputs


def _test_features(session: Session, source: Source, X: Any) -> pd.DataFrame:
    rows, fitted_on = session.rows, source.train.X
    columns = list(fitted_on.columns)
    if X is not None:
        if _is_own(fitted_on, session):
            raise UserError("That try uses the project's own features, so leave X out.")
        frame = aligned_frame(X, rows.test.index, rows.train.index, "test")
        if absent := [name for name in columns if name not in frame]:
            raise UserError(f"X lacks the column {absent[0]!r}, which the try was fitted on.")
        return frame[columns]
    if not _is_own(fitted_on, session):
        raise UserError(
            "That try was fitted on an engineered frame. Make the same frame from project.X_test, "
            "and pass it as X. No look was spent."
        )
    return rows.test.X.set_axis(rows.test.index)[columns]


def _is_own(X: pd.DataFrame, session: Session) -> bool:
    """Tell whether a frame holds nothing but columns of the project's, unchanged."""
    own = session.rows.indexed.X
    return set(X.columns) <= set(own.columns) and X.set_axis(own.index).equals(own[X.columns])


def leaderboard(pool: Pool, corrected: int) -> pd.DataFrame:
    scores = dict(zip((tried.key for tried in pool.members), pool.scores(), strict=True))
    contenders = {pool.members[number].key for number in pool.contenders()}
    lines = []
    for tried in pool.tries.values():
        origin = tried.record.origin if tried.record else None
        stopped, partial = tried.candidate.stopped, 0 < tried.coverage < 0.995
        remarks = [
            f"discarded: {tried.discarded}" if tried.discarded else "",
            "suspected_leak" if tried.leaks else "",
            f"left out, as {tried.left_out}" if tried.left_out else "",
            f"stopped {stopped}" if stopped else "",
            f"on {tried.coverage:.0%} of the rows" if partial and not stopped else "",
        ]
        lines.append(
            {
                "key": tried.key,
                "name": tried.candidate.name,
                "score": np.nan if stopped else scores.get(tried.key, np.nan),
                "user": tried.search.tag("user"),
                "time": iso_time(origin.time if origin else tried.search.time),
                "source": (origin.source if origin else tried.search.tag("source")) or "pipeline",
                "search": tried.search.key,
                "remark": "; ".join(filter(None, remarks)),
            }
        )
    names = ["key", "name", "score", "user", "time", "source", "search", "remark"]
    table = pd.DataFrame(lines, columns=names).astype({"score": float})
    table["time"] = pd.to_datetime(table["time"], utc=True)
    ranked = table["score"].where(table["key"].isin(contenders))
    table.insert(0, "rank", ranked.rank(method="min", ascending=False).astype("Int64"))
    table = table.sort_values("rank", kind="stable", ignore_index=True)
    figures = np.full((len(table), 3), np.nan)
    for at, key in enumerate(table["key"][table["rank"].notna()][:corrected]):
        found = estimate(*pool.replay(key))
        figures[at] = found.value, found.low, found.high
    for offset, name in enumerate(["corrected", "low", "high"]):
        table.insert(4 + offset, name, figures[:, offset])
    return table
