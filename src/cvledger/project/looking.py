"""Looks at the pipeline's winner, and the approvals that git keeps of every look."""

from collections.abc import Callable
from datetime import date
from pathlib import Path

import pandas as pd

from cvledger.config.grids import names_parameter
from cvledger.config.schema import Config
from cvledger.core import layout
from cvledger.core.console import number as written
from cvledger.core.errors import UserError
from cvledger.core.predictions import Outputs, apply_threshold
from cvledger.data.table import Table, read_table
from cvledger.ledger.approvals import Approval, add_approval, read_approvals
from cvledger.ledger.gains import leader_ahead_of
from cvledger.ledger.history import History
from cvledger.ledger.looks import Committed, Match, Model, Refused, TestRows
from cvledger.ledger.origin import current_origin
from cvledger.ledger.outcome import LOST_LOOK, SEALED, Outcome
from cvledger.ledger.pool import Pool
from cvledger.ledger.records import SearchRecord
from cvledger.model.scoring import metrics_of
from cvledger.project.claims import read_metrics

AUTOMATIC = "test.auto"


def committed_looks(root: Path = Path()) -> Committed:
    """Return the looks that the repository knows of, which a new ledger may lack."""
    claimed = read_metrics(root, "HEAD")
    keys = {given.look for given in read_approvals(root / layout.APPROVALS) if given.tried}
    last = claimed.get("look") if claimed.get("test") is not None else None
    return Committed(keys, int(claimed.get("test_looks") or 0), last)


def approve(root: Path, config: Config, key: str, model: Model, reason: str) -> bool:
    """Add a look that has been taken to looks.yaml. Return False if it is there already."""
    approval = Approval(
        look=key,
        winner=model.name,
        reason=reason,
        by=current_origin(root).user,
        date=date.today(),
        candidates=config.test.candidates,
        tried=model.tried,
    )
    return add_approval(root / layout.APPROVALS, approval)


def check_reason(reason: str) -> None:
    if not isinstance(reason, str) or not reason.strip():
        raise UserError("The reason is empty. Say why this winner is worth a look.")


def refuse_if_behind(pool: Pool, key: str, going_on: str) -> None:
    if (found := leader_ahead_of(pool, key)) and found.clearly:
        leader, ahead = found.leader, found.gain
        raise Refused(
            f"The pool holds a clearly better try: {leader.candidate.name} ({leader.key}), ahead "
            f"by {written(ahead.value)} in {pool.metric.title} (95%: {written(ahead.low)} to "
            f"{written(ahead.high)}). No look was spent. Test that one "
            f"(`cvledger promote {leader.key}`), or go on with {going_on}."
        )


def model_of(record: SearchRecord, number: int) -> Model:
    candidate = record.candidates[number]
    return Model(candidate.key, candidate.name, record.key, record.data, candidate.threshold)


def look_at_winner(
    history: History,
    config: Config,
    test: Table,
    reason: str | None = None,
    before: Callable[[str], None] = lambda announcement: None,
) -> Outcome:
    """Find the looks at the workspace's winner and its contenders, and take those asked for.

    With a `reason`, a refusal of the winner's look is raised. `before` is told which look of how
    many comes next, and may raise to prevent it.
    """
    assert history.own is not None
    record = history.own.search
    metrics = metrics_of(config.search, len(record.classes))
    rows = TestRows(history, test, metrics[0], config.test.budget, committed_looks())
    numbers, curve = _contenders(record, config.test.candidates)
    key = rows.key_of(model_of(record, record.winner))
    outcome = Outcome(key=key, curve=curve, budget=config.test.budget, withheld=SEALED)
    approved = {given.look: given.reason for given in read_approvals(layout.APPROVALS)}
    asked = reason or (AUTOMATIC if config.test.auto else None)

    def look(number: int, outputs: Outputs) -> Match:
        model = model_of(record, number)
        match = rows.match(model, outputs)
        # An approval without its look is one that this clone's ledger has yet to hear of.
        if why := asked or (None if match.look else approved.get(match.key)):
            taking = {"origin": current_origin(Path()), "experiment": config.tracking.experiment}
            try:
                match = rows.take(model, outputs, why, before=before, **taking)  # type: ignore[arg-type]
            except Refused as refusal:
                if reason and number == record.winner:
                    raise
                outcome.refused += 1
                outcome.withheld = f"The test score is withheld. {refusal}"
        if match.look:
            rows.publish(match.look, metrics)
            outcome.looks[number] = match.key
        return match

    # Predicting shows nothing. It tells whether a stored look is this model's, and a model that
    # fails here costs no look.
    if asked or key in approved or rows.looked_at:
        match = look(record.winner, *_predict(config, record, [record.winner], test.X))
        outcome.key = match.key
        outcome.same_model = match.same_model.record.key if match.same_model else None
        if match.look:
            others = numbers[1 : config.test.budget + len(history.looks)]  # No more can have one.
            for number, outputs in zip(
                others, _predict(config, record, others, test.X), strict=True
            ):
                look(number, outputs)
            outcome.withheld = None
        elif match.lost:
            outcome.withheld = LOST_LOOK
        if asked and outcome.refused:
            outcome.refused = len(numbers) - len(outcome.looks)
    outcome.rows_seen, outcome.missing = float(rows.tuned().mean()), rows.missing
    return outcome


def _contenders(record: SearchRecord, setting: int | str) -> tuple[list[int], str | None]:
    """Return the candidates that test.candidates names, the winner first, and a curve's axis."""
    best = record.best
    whole = [n for n, c in enumerate(record.candidates) if not (c.error or c.stopped)]
    scored = [n for n in whole if n != record.winner]
    scored.sort(key=lambda n: -(record.candidates[n].scores[record.metric] or 0.0))
    if isinstance(setting, int):
        return [record.winner, *scored[: setting - 1]], None
    path = next((path for path in best.params if names_parameter(setting, path)), None)
    if path is None:
        raise UserError(
            f"test.candidates is {setting}, which the winner, {best.name}, does not tune. "
            "Name one of its parameters, or give a number of candidates."
        )

    def others(number: int) -> str:
        candidate = record.candidates[number]
        return repr([candidate.family, {**candidate.params, path: None}])

    return [record.winner, *(n for n in scored if others(n) == others(record.winner))], path


def _predict(
    config: Config, record: SearchRecord, numbers: list[int], X: pd.DataFrame
) -> list[Outputs]:
    """Predict with the saved winner, or with other candidates fitted now."""
    from cvledger.engine.fitting import predict_many
    from cvledger.model.plan import make_plan, plan_behind
    from cvledger.model.tuning import fit_winner
    from cvledger.model.winner import Winner

    if not numbers:
        return []
    if numbers == [record.winner]:
        fitted = [Winner.load(layout.WINNER / layout.IN_MODEL).estimator]
    else:
        train = read_table(layout.TRAIN)
        plan = make_plan(config.model, config.search, train)
        plan = plan_behind(record.candidates, plan, config.search)
        fitted = [fit_winner(plan.candidates[number], train, config) for number in numbers]
    outputs = predict_many(fitted, X, len(record.classes), n_jobs=config.compute.n_jobs)
    return [
        apply_threshold(output, record.candidates[number].threshold)
        for number, output in zip(numbers, outputs, strict=True)
    ]
