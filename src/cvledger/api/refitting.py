"""Getting from a try back to something that can be fitted."""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cvledger.api.session import Session
from cvledger.config.schema import Config, CVConfig, Family, SearchConfig
from cvledger.core.errors import UserError
from cvledger.core.predictions import Predictions, finest
from cvledger.data.table import Table
from cvledger.engine.candidates import Candidate
from cvledger.ledger.identity import same_output, scale_of
from cvledger.ledger.pool import PoolTry
from cvledger.model.plan import Plan, make_plan
from cvledger.model.spec import NotRebuildable, check_trusted
from cvledger.model.tuning import Tuning


@dataclass(frozen=True)
class Source:
    """A candidate, the training rows with the features that it was given, and its settings."""

    candidate: Candidate
    train: Table
    config: Config


def with_features(train: Table, X: pd.DataFrame) -> Table:
    """Return the training rows with other features, each of the kind that its type suggests."""
    known = train.schema.features

    def kind(name: Any, column: pd.Series) -> Any:
        by_type = {**dict.fromkeys("biuf", "number"), "M": "date"}
        return by_type.get(column.dtype.kind, "text" if known.get(name) == "text" else "category")

    features = {name: kind(name, column) for name, column in X.items()}
    return replace(train, X=X, schema=replace(train.schema, features=features))


def spec_of(tried: PoolTry, session: Session) -> dict[str, Any]:
    """Return the family that rebuilds a try, if it names only code that is safe to run."""
    spec = tried.record.spec_of(tried.candidate) if tried.record else None
    if spec is None:
        why = tried.candidate.obstacle or "Its settings are lost."
        raise NotRebuildable(f"{tried.candidate.name} ({tried.key}) cannot be rebuilt. {why}")
    check_trusted(spec, session.root)
    return spec


def rebuilt(tried: PoolTry, session: Session) -> Source:
    tried = tried.to_rebuild
    family, train = Family(**spec_of(tried, session)), session.rows.indexed
    assert tried.record is not None
    then = tried.record.config
    fitting = {"seed": then["search"]["seed"], "stopping_size": then["search"].get("stopping_size")}
    search = session.config.search.model_copy(update=fitting)
    config = session.config.model_copy(update={"cv": CVConfig(**then["cv"]), "search": search})
    plan = make_plan({tried.candidate.family: family}, SearchConfig(**fitting), train)
    return Source(plan.candidates[0], train, config)


def check_predicts_as_then(
    source: Source, tried: PoolTry, stored: Predictions, session: Session
) -> None:
    """Refuse a candidate unless it still gives the try's own out-of-fold predictions.

    Even an object of this process may not: its code can read a variable that has since changed.
    """
    config, train = source.config, source.train
    if train.X.index.equals(session.rows.train.index):
        tuning = Tuning.of(config, train, Plan([], [], {}))
        with closing(tuning.evaluator(config.compute, train_scores=False)) as evaluator:
            made = evaluator.run([source.candidate]).predictions
        now, then = made.of(0), stored.of(tried.index)
        kind = finest(then)
        alike = kind in now and same_output(now[kind], then[kind], scale_of(train.rows))
        if alike and np.array_equal(made.row, stored.row):
            return
    raise UserError(
        f"{tried.candidate.name} predicts otherwise now than when it was tried: the rows, its "
        "code, something that its code reads or a library has changed. No look was spent. "
        "Evaluate it again, with project.evaluate(tried.estimator), and test that try. A model "
        "that differs in each fit needs a seed."
    )
