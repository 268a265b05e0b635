"""Making tries: what `Project.evaluate`, `search` and `record` do."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cvledger.api.aligning import aligned_frame
from cvledger.api.outside import out_of_fold
from cvledger.api.refitting import Source, with_features
from cvledger.api.session import Session
from cvledger.config.check import check
from cvledger.config.strategy import AS_ONE_GRID
from cvledger.core.console import counted
from cvledger.core.digest import digest
from cvledger.core.errors import UserError
from cvledger.core.evaluation import CandidateRecord, Evaluation
from cvledger.engine.candidates import Candidate
from cvledger.engine.evaluator import SearchResult
from cvledger.engine.scores import score_predictions
from cvledger.model.given import plan_for
from cvledger.model.plan import Plan
from cvledger.model.tuning import Tuning
from cvledger.project.searching import fit_cache

ENGINEERED = (
    "It was fitted on a frame that was made outside the pipeline. Move the code that makes the "
    "frame to a transformer in src/, and evaluate a pipeline that begins with it."
)
RECORDED = "It was recorded as predictions, so cvledger cannot fit it."


@dataclass(frozen=True)
class Made:
    evaluation: Evaluation
    tuning: Tuning
    sources: dict[str, Source]  # by each try's key
    engineered: bool = False


def fit_and_enter(
    session: Session, estimator: Any, grid: Any, X: Any, settings: dict[str, Any]
) -> Made:
    """Score one estimator, or with a `grid` all its candidates."""
    rows, tuning = session.rows, _tuning(session, settings)
    train, config = rows.indexed, tuning.config
    frame = train.X if X is None else aligned_frame(X, train.index, rows.test.index, "training")
    if engineered := X is not None and not frame.equals(train.X):
        if (target := train.schema.target) in frame:
            raise UserError(
                f"X holds the target, {target!r}. Give features alone: the project has the labels. "
                "Nothing was recorded."
            )
        train = with_features(train, frame)
    # Columns of the type `category` are meant for an estimator that reads them itself.
    encode = not any(isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes)
    plan = plan_for(estimator, {} if grid is None else grid, config.search, train, encode=encode)
    tuning = replace(tuning, train=train, plan=plan)
    searching = session.begin()
    if grid is not None:
        with session.ledger(fresh=False):
            barred = searching.discarded_names() if config.search.strategy == "race" else ()
        tuned = tuning.run(config.compute, fit_cache(config, session.root), barred=barred)
    elif engineered:
        tuned = tuning.run(config.compute, train_scores=False)
    else:
        tuned = tuning.finish(session.evaluator.run(plan.candidates))
    plan = tuned.tuning.plan
    for record in plan.records if engineered else ():
        record.spec, record.obstacle = None, ENGINEERED
        record.name += f" on {counted(frame.shape[1], 'column')}"
        record.params |= {"columns": ", ".join(map(str, frame.columns))[:500]}
        record.settings += digest(list(frame.columns))
    evaluation = session.enter(tuned, engineered=engineered)
    pairs = zip(evaluation.candidates, plan.candidates, strict=True)
    sources = {record.key: Source(candidate, train, config) for record, candidate in pairs}
    return Made(evaluation, tuning, sources, engineered)


def _tuning(session: Session, settings: dict[str, Any]) -> Tuning:
    """Return the project's tuning with these keys of the `search` section changed.

    search.sample, search.select and the strategy suit the pipeline's grids, so they hold only if
    given.
    """
    tuning, plain = session.rows.tuning, {**AS_ONE_GRID, "sample": None, "select": "best"}
    if not settings:
        search = tuning.config.search.model_copy(update=plain)
        return replace(tuning, config=tuning.config.model_copy(update={"search": search}))
    document = tuning.config.model_dump()
    document["search"] |= plain | settings
    return Tuning.of(check(document), tuning.train, tuning.plan)


def enter_outside(
    session: Session, predictions: Any, name: str, folds: Any, source: str | None = None
) -> Made:
    if not isinstance(name, str) or not name.strip():
        raise UserError("The name is empty. Say which model made these predictions.")
    rows, tuning = session.rows, _tuning(session, {})
    train = rows.train
    read = out_of_fold(predictions, folds, train, rows.test.index, tuning.folds, tuning.metric)
    session.begin()
    scores = score_predictions(read.predictions, tuning.metrics, train.y, train.weight)
    if error := scores.errors[0]:
        raise UserError(f"These predictions cannot be scored: {error}. Nothing was recorded.")
    unknown = np.full(read.predictions.scored.shape, np.nan)
    result = SearchResult(
        **vars(scores),
        predictions=read.predictions,
        train_scores={},
        fit_time=unknown,
        fitted=0,
        reused=0,
    )
    record = CandidateRecord(family=name, name=name, obstacle=RECORDED)
    plan = Plan([Candidate(name, None, {})], [record], {name: {}})
    described = replace(tuning.folds, description=read.folds, notes=[])
    tuned = replace(tuning, plan=plan, folds=described).finish(result)
    return Made(session.enter(tuned, source=source, obeys_rules=read.obeys_rules), tuning, {})
