"""`cvledger test --against`: the winner and a champion on test rows that are new to both."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from cvledger.config.schema import Config
from cvledger.core import layout
from cvledger.core.console import counted, number
from cvledger.core.errors import UserError
from cvledger.core.predictions import Outputs, apply_threshold, preferred
from cvledger.data.prepare import read_files
from cvledger.data.table import Table
from cvledger.inference.holdout import compare_on_test
from cvledger.ledger.history import History
from cvledger.ledger.looks import MIN_ROWS, Model, Refused, TestRows, enough
from cvledger.ledger.origin import current_origin
from cvledger.ledger.outcome import LOST_LOOK
from cvledger.metrics.metric import Metric
from cvledger.model.winner import Winner
from cvledger.project.assessing import scoring_of
from cvledger.project.looking import approve, committed_looks, model_of
from cvledger.project.rows import located, read_rows
from cvledger.project.shipped import Shipped
from cvledger.report.summary import score


def compare_with(
    champion: Shipped,
    history: History,
    config: Config,
    test: Table,
    reason: str,
    before: Callable[[str], None],
) -> list[str]:
    """Take the look that the comparison needs, if any, and return the answer in words.

    The winner's look covers one champion. If the winner has had its look, a champion that is new
    to these rows takes one itself: otherwise any model could be scored for nothing.
    """
    assert history.own is not None
    record = history.own.search
    metric, winner = scoring_of(record, config)[0], Winner.load(layout.WINNER)
    ours = apply_threshold(winner.outputs(test.X), winner.threshold)
    theirs, unseen = _champion_on(test, champion, history, config)
    _check_comparable(metric, ours, theirs, champion.model.name)
    rows = TestRows(history, test, metric, config.test.budget, committed_looks())
    unseen &= ~rows.tuned()
    challenger = replace(model_of(record, record.winner), against=champion.key)
    name, search = f"champion {champion.model.name}", champion.searches[-1].key
    defender = Model(champion.key, name, search, "", champion.model.threshold)

    def paid_for() -> np.ndarray:
        return rows.compared_with(champion.key) | rows.rows_of(rows.match(defender, theirs).look)

    match = rows.match(challenger, ours)
    if match.lost:
        raise UserError(LOST_LOOK)
    new = rows.check(match)
    wanted = unseen & (new if new.any() else rows.rows_of(match.look))
    paid = wanted if new.any() and not match.same_model else wanted & paid_for()
    more = np.zeros_like(wanted)
    if enough(wanted).any() and (unpaid := wanted & ~paid).any():
        own = rows.match(defender, theirs)
        if not enough(paid).any() or enough(unpaid & rows.usable(own)).any():
            more = unpaid & rows.check(own)
    if not enough(paid | more).any():
        raise Refused(
            f"Only {(paid | more).sum():,} of the {len(test):,} test rows are new to both models "
            f"and open to a look, and a comparison needs {min(MIN_ROWS, len(test))}. The champion "
            f"was fitted on {champion.model.trained_on}. No look was spent. Add new rows."
        )

    origin, experiment = current_origin(Path()), config.tracking.experiment
    match = rows.take(challenger, ours, reason, origin=origin, experiment=experiment, before=before)
    if more.any():
        own = rows.take(
            defender, theirs, reason, origin=origin, experiment=experiment, before=before
        )
        approve(Path(), config, own.key, defender, reason)
    # Taking a look may have brought in the team's searches, and these may have tuned on its rows.
    used = enough(unseen & ~rows.tuned() & rows.rows_of(match.look) & paid_for())
    if not used.any():
        return ["The team's searches leave too few test rows that are new to both models."]
    looks = int(history.looks_at(decisions="label" in metric.reads)[test.position[used]].max())
    pair = [preferred(outputs, metric.reads)[used] for outputs in (ours, theirs)]
    return _answer(metric, test.take(used), pair, [winner.name, champion.model.name], looks)


def _champion_on(
    test: Table, champion: Shipped, history: History, config: Config
) -> tuple[Outputs, np.ndarray]:
    """Predict the test rows, and mark those that neither model has trained on, even as a copy.

    The champion reads the file's own cells, since it may use columns that the winner does not.
    """
    champion.check_target(test.schema)
    past = history.search(champion.searches[-1].key)
    if past and past.overlap and (past.overlap.index >= 0).sum() < past.overlap.shared / 2:
        raise UserError(
            f"{champion.model.name} learnt other values of '{test.schema.target}' than these rows "
            "have now, so the two models cannot be compared."
        )
    prepared, (cells, _) = read_rows(config.data), read_files(located(config.data))
    if prepared.keys.digest != history.scope.keys.digest:
        raise UserError(f"{config.data.path} has changed since the search. Run `dvc repro`.")
    trained = champion.rows_among(prepared.keys)[0]
    trained[history.scope.position] = True
    copies, in_file = prepared.table.copies, np.flatnonzero(prepared.kept)[test.position]
    unseen = ~np.isin(copies[test.position], copies[trained])
    return champion.outputs(cells, in_file, test.schema.classes), unseen


def _check_comparable(metric: Metric, ours: Outputs, theirs: Outputs, name: str) -> None:
    if not set(metric.reads) & set(theirs):
        raise UserError(f"{name} gives labels or scores that {metric.title} cannot be read from.")
    if np.array_equal(preferred(ours, metric.reads), preferred(theirs, metric.reads)):
        raise Refused(
            f"The champion, {name}, predicts the test rows as the winner does, so there is "
            "nothing to compare. No look was spent."
        )


def _answer(
    metric: Metric, test: Table, pair: list[np.ndarray], names: list[str], looks: int
) -> list[str]:
    gain, size = compare_on_test(metric, test.rows, *pair, looks=looks), counted(len(test), "row")
    if np.isnan(gain.value):
        return [f"{metric.title} is undefined on the {size} that are new to both models."]
    scores = [metric(test.y, output, test.weight) for output in pair]
    value, low, high = (number(x, like=scores[0]) for x in (gain.value, gain.low, gain.high))
    answer = "These rows cannot tell the two apart."
    if gain.low > 0 or gain.high < 0:
        answer = f"The {'challenger' if gain.low > 0 else 'champion'} is better."
    return [
        f"{metric.title} on {counted(len(test), 'test row')} that neither was tuned or trained on:",
        f"  Challenger  {score(metric, scores[0])}  {names[0]}",
        f"  Champion    {score(metric, scores[1])}  {names[1]}",
        f"  Gain        {value} (95%: {low} to {high}), allowing for {counted(looks, 'look')}",
        answer,
    ]
