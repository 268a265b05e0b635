"""Optional studies of the winner. Never reads a test label, and never opens the ledger."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from cvledger.config.schema import Config
from cvledger.config.sections import Sections
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.errors import UserError
from cvledger.core.files import read_json, write_json

if TYPE_CHECKING:
    from cvledger.studies.finished_search import FinishedSearch


def run() -> None:
    config = Sections(layout.SETTINGS).config
    found = []
    if config.diagnose.level != "none":
        from cvledger.studies.catalog import STUDIES

        search = _finished_search(config)
        for study in STUDIES[config.diagnose.level]:
            result = study.run(search)
            say(f"{result.title}: {result.conclusion}")
            found.append(result.to_json())
    write_json(layout.STUDIES, found)


def _finished_search(config: Config) -> FinishedSearch:
    import numpy as np

    from cvledger.data.table import read_table
    from cvledger.ledger.files import Files
    from cvledger.model.plan import plan_behind
    from cvledger.model.tuning import Tuning
    from cvledger.studies.finished_search import FinishedSearch

    record, tuning = Files(layout.SEARCH).search, Tuning.of(config, read_table(layout.TRAIN))
    if record.metric != tuning.metric.name:
        raise UserError("The settings have changed since the search. Run `dvc repro`.")
    plan = plan_behind(record.candidates, tuning.plan, config.search)
    scores = [-np.inf if c.stopped else c.scores[record.metric] for c in record.candidates]
    return FinishedSearch(
        replace(tuning, plan=plan).as_one_grid(),
        record.winner,
        np.array(scores, float),
        [candidate.name for candidate in record.candidates],
        read_table(layout.TEST, labels=False),
        read_json(layout.SPLIT)["method"],
    )
