"""Every candidate on every fold; picks and refits the winner. Never opens the test file."""

from collections import Counter
from pathlib import Path

from cvledger.config.objects import modules_named
from cvledger.config.schema import Config
from cvledger.config.sections import Sections
from cvledger.core import layout
from cvledger.core.console import counted, progress, say
from cvledger.data.export import write_csv
from cvledger.data.identity.keys import RowKeys
from cvledger.data.table import Table, read_table
from cvledger.ledger.origin import current_origin
from cvledger.ledger.records import SearchRecord
from cvledger.model.tuning import Tuned, Tuning, fit_winner
from cvledger.model.winner import Winner
from cvledger.project.searching import Searching, fit_cache, history_for
from cvledger.project.workspace import address_of, enter_search, open_ledger
from cvledger.report.candidates import candidate_table, stopped_in_words

_LISTED = 5


def run() -> None:
    sections = Sections(layout.SETTINGS)
    config = sections.config
    address, train = address_of(config), read_table(layout.TRAIN)
    tuning = Tuning.of(config, train)
    say(*_announce(tuning), f"Ledger: {address}, experiment {config.tracking.experiment}")
    keys, origin = RowKeys.from_bytes(layout.KEYS.read_bytes()), current_origin(Path())
    with open_ledger(address) as store:
        history = history_for(store, config, train, keys, origin)
        searching = Searching(history, tuning, origin, sections.rests_on("model")["libraries"])
        with progress("fits") as show:
            barred = searching.discarded_names() if config.search.strategy == "race" else ()
            tuned = tuning.run(config.compute, fit_cache(config), show, barred=barred)
        history.refresh()
        record, evaluation = searching.describe(tuned)
        say(*_troubles(tuned, record))

        best, trained_on = record.best, f"{len(train):,} training rows"
        estimator = fit_winner(tuned.tuning.plan.candidates[record.winner], train, config)
        key = searching.writer.key_of(record)
        winner = Winner(estimator, train.schema, best.threshold, best.name, trained_on, key)
        save_winner(winner, config, train)
        searching.writer.write(layout.SEARCH, record, evaluation)
        write_csv(layout.CANDIDATES, candidate_table(record, evaluation.fold_scores))
        _, new = enter_search(store, config)
    say("Entered as a new search." if new else "An exact repeat: the ledger has this search.")


def save_winner(winner: Winner, config: Config, train: Table, *, release: bool = False) -> None:
    from cvledger.model.export import save_model

    modules = modules_named(config.model_dump()["model"])
    save_model(layout.RELEASE if release else layout.WINNER, winner, train.X.head(5), modules)


def _announce(tuning: Tuning) -> list[str]:
    plan, search = tuning.plan, tuning.config.search
    counts = [f"{name} ({count:,})" for name, count in plan.families().items()]
    families = ", ".join(counts or plan.simpler)
    candidates, folds = tuning.most_candidates, len(tuning.folds.splits)
    how = [f"strategy {search.strategy}"] * (search.strategy != "grid")
    how += [f"time limit {search.time_limit}"] * bool(search.time_limit)
    return [
        f"Families: {families}",
        *([] if tuning.config.cv.scheme == "auto" else [f"Folds: {tuning.folds.description}"]),
        *tuning.folds.notes,
        f"{counted(candidates, 'candidate')} x {counted(folds, 'fold')} = "
        f"{counted(candidates * folds, 'fit')}, ranked by {tuning.metric.title}",
        *([f"That is the most, under the {' and the '.join(how)}."] if how else []),
    ]


def _troubles(tuned: Tuned, record: SearchRecord) -> list[str]:
    result = tuned.result
    warnings = Counter(record.warnings)
    return [
        *([f"{counted(result.reused, 'fit')} came from the cache."] if result.reused else []),
        *tuned.notes,
        *filter(None, [stopped_in_words(record)]),
        *(f"Suspected leak: {leak.message}" for leak in record.leaks_of(record.best)),
        *tuned.failures,
        *(f"Warned {counted(n, 'time')}: {text}" for text, n in warnings.most_common(_LISTED)),
    ]
