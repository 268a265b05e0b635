"""The fitted models that `test-evaluate` works with. scikit-learn is imported only for a look."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd

from cvledger.config.grids import names_parameter
from cvledger.config.schema import Config
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.errors import UserError
from cvledger.core.files import write_text
from cvledger.data.table import Table, read_table
from cvledger.ledger.records import SearchRecord


def contenders(record: SearchRecord, setting: int | str) -> tuple[list[int], str | None]:
    """Return the candidates that test.candidates names, the winner first, and a curve's axis."""
    best = record.best
    scored = [n for n, c in enumerate(record.candidates) if n != record.winner and not c.error]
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


def predict_test_rows(
    config: Config, record: SearchRecord, numbers: list[int], X: pd.DataFrame
) -> list[dict[str, np.ndarray]]:
    from cvledger.core.predictions import apply_threshold
    from cvledger.engine.fitting import predict_many
    from cvledger.model.plan import make_plan
    from cvledger.model.tuning import fit_winner
    from cvledger.model.winner import Winner

    fitted = {record.winner: Winner.load(layout.WINNER / layout.IN_MODEL).estimator}
    if others := [number for number in numbers if number != record.winner]:
        train = read_table(layout.TRAIN)
        plan = make_plan(config.model, config.search, train)
        if plan.keys != [candidate.candidate for candidate in record.candidates]:
            raise UserError("The settings have changed since the search. Run `dvc repro`.")
        fitted |= {number: fit_winner(plan.candidates[number], train) for number in others}
    outputs = predict_many(
        [fitted[number] for number in numbers], X, len(record.classes), n_jobs=config.compute.n_jobs
    )
    return [
        {str(k): v for k, v in apply_threshold(output, record.candidates[number].threshold).items()}
        for number, output in zip(numbers, outputs, strict=True)
    ]


def refit_for_release(config: Config, test: Table) -> None:
    if not config.release.refit_on_all:
        shutil.rmtree(layout.RELEASE, ignore_errors=True)
        note = "With release.refit_on_all, this folder holds the winner fitted on all rows.\n"
        write_text(layout.RELEASE / "README.txt", note)
        return
    from cvledger.engine.candidates import Candidate
    from cvledger.model.tuning import fit_winner
    from cvledger.model.winner import Winner
    from cvledger.pipeline.grid_search import save_winner

    winner, train = Winner.load(layout.WINNER / layout.IN_MODEL), read_table(layout.TRAIN)
    arrays = {
        name: np.concatenate([getattr(train, name), getattr(test, name)])
        for name in ("y", "position", "weight")
        if getattr(train, name) is not None
    }
    both = replace(train, X=pd.concat([train.X, test.X], ignore_index=True), **arrays)  # type: ignore[arg-type]
    estimator = fit_winner(Candidate("release", winner.estimator, {}), both)
    trained_on = f"all {len(both):,} rows, test rows too, so it has no test score of its own"
    save_winner(
        replace(winner, estimator=estimator, trained_on=trained_on), config, train, release=True
    )
    say(f"{layout.RELEASE} holds the winner fitted on {trained_on}.")
