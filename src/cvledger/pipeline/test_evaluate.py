"""Finds the looks at this winner, takes those that test.auto asks for, and fits the release."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd

from cvledger.config.schema import Config
from cvledger.config.sections import Sections
from cvledger.core import layout
from cvledger.core.console import counted, say
from cvledger.core.files import write_text
from cvledger.data.table import Table, read_table
from cvledger.ledger.files import Files
from cvledger.ledger.history import History
from cvledger.ledger.mlflow.writing import attach
from cvledger.ledger.outcome import NO_TEST_SET, OUTCOME, Outcome
from cvledger.project.looking import look_at_winner
from cvledger.project.workspace import address_of, enter_outputs, history_of, open_ledger


def run() -> None:
    config, test = Sections(layout.SETTINGS).config, read_table(layout.TEST)
    layout.LOOKS.mkdir(parents=True, exist_ok=True)
    with open_ledger(address_of(config)) as store:
        enter_outputs(store, config)
        history = history_of(store, files := Files(layout.SEARCH))
        outcome = Outcome(budget=config.test.budget, withheld=NO_TEST_SET)
        if len(test):
            outcome = look_at_winner(history, config, test, before=say)
        _keep_copies(history, {*outcome.looks.values(), outcome.same_model})
        write_text(layout.LOOKS / OUTCOME, outcome.model_dump_json(indent=2))
        if _fit_release(config, test) and (search := history.search(files.search.key)):
            attach(store, search.entry, layout.RELEASE, "release")
    say(outcome.withheld or f"Scored {counted(len(outcome.looks), 'candidate')} on the test rows.")


def _keep_copies(history: History, keys: set[str | None]) -> None:
    """Make these looks the stage's outputs, so that DVC carries them to other clones."""
    for past in history.looks:
        folder = layout.LOOKS / past.entry.key
        if (
            past.entry.key in keys
            and (files := history.look_files(past))
            and files.folder != folder
        ):
            scratch = shutil.copytree(files.folder, layout.LOOKS / ".partial", dirs_exist_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            scratch.rename(folder)
    for folder in layout.LOOKS.iterdir():
        if folder.is_dir() and folder.name not in keys:
            shutil.rmtree(folder)


def _fit_release(config: Config, test: Table) -> bool:
    if not config.release.refit_on_all:
        shutil.rmtree(layout.RELEASE, ignore_errors=True)
        note = "With release.refit_on_all, this folder holds the winner fitted on all rows.\n"
        write_text(layout.RELEASE / "README.txt", note)
        return False
    from cvledger.engine.candidates import Candidate
    from cvledger.model.tuning import fit_winner
    from cvledger.model.winner import Winner
    from cvledger.pipeline.grid_search import save_winner

    winner, train = Winner.load(layout.WINNER / layout.IN_MODEL), read_table(layout.TRAIN)
    arrays = {
        name: np.concatenate([getattr(train, name), getattr(test, name)])
        for name in ("y", "position", "unit", "time", "weight")
        if getattr(train, name) is not None
    }
    both = replace(train, X=pd.concat([train.X, test.X], ignore_index=True), aside={}, **arrays)  # type: ignore[arg-type]
    estimator = fit_winner(Candidate("release", winner.estimator, {}), both, config)
    trained_on = f"all {len(both):,} rows, test rows too, so it has no test score of its own"
    release = replace(winner, estimator=estimator, trained_on=trained_on, release=True)
    save_winner(release, config, train, release=True)
    keys = Files(layout.SEARCH).keys.to_bytes()
    (layout.RELEASE / layout.IN_MODEL / layout.RELEASE_KEYS).write_bytes(keys)
    say(f"{layout.RELEASE} holds the winner fitted on {trained_on}.")
    return True
