"""Every candidate on every fold; picks and refits the winner. Never opens the test file."""

from collections import Counter

from cvledger.config.objects import modules_named
from cvledger.config.schema import Config
from cvledger.config.sections import Sections
from cvledger.core import layout
from cvledger.core.console import counted, progress, say
from cvledger.data.export import write_csv
from cvledger.data.identity.keys import RowKeys
from cvledger.data.table import Table, read_table
from cvledger.engine.cache import FitCache
from cvledger.ledger.describe import describe_search
from cvledger.ledger.records import SearchRecord, write_files
from cvledger.model.rows import rows_of
from cvledger.model.tuning import Tuned, Tuning, fit_winner
from cvledger.model.winner import Winner
from cvledger.project.workspace import address_of, enter_search, open_ledger
from cvledger.report.candidates import candidate_table

_LISTED = 5


def run() -> None:
    sections = Sections(layout.SETTINGS)
    config = sections.config
    address = address_of(config)
    address.check_reachable()
    train = read_table(layout.TRAIN)
    tuning = Tuning.of(config, train)
    say(*_announce(tuning), f"Ledger: {address}, experiment {config.tracking.experiment}")
    with progress("fits") as show:
        tuned = tuning.run(config.compute, fit_cache(config), show)

    keys = RowKeys.from_bytes(layout.KEYS.read_bytes())
    record = describe_search(tuned, keys, config, sections.rests_on("model")["libraries"])
    say(*_troubles(tuned, record))
    estimator = fit_winner(tuning.plan.candidates[tuned.winner], train)
    trained_on = f"{len(train):,} training rows"
    winner = Winner(estimator, train.schema, record.best.threshold, record.best.name, trained_on)
    save_winner(winner, config, train)

    result = tuned.result
    arrays = {
        "row": result.predictions.row,
        "fold": result.predictions.fold,
        "fold_scores": result.fold_scores[record.metric],
    }
    arrays |= {str(name): values for name, values in result.predictions.outputs.items()}
    arrays |= {f"has_{name}": has for name, has in result.predictions.has.items()}
    files = write_files(layout.SEARCH, record, keys, train.position, rows_of(train), arrays)
    write_csv(layout.CANDIDATES, candidate_table(record, arrays["fold_scores"]))
    with open_ledger(address) as store:
        _, new = enter_search(store, config, files)
    say("Entered as a new search." if new else "An exact repeat: the ledger has this search.")


def fit_cache(config: Config) -> FitCache | None:
    gb = config.compute.cache_gb
    folder = layout.home() / layout.LOCAL / "fits"
    return FitCache(folder, gb=gb) if gb else None


def save_winner(winner: Winner, config: Config, train: Table, *, release: bool = False) -> None:
    from cvledger.model.export import save_model

    modules = modules_named(config.model_dump()["model"])
    save_model(layout.RELEASE if release else layout.WINNER, winner, train.X.head(5), modules)


def _announce(tuning: Tuning) -> list[str]:
    families = ", ".join(f"{name} ({count:,})" for name, count in tuning.plan.families().items())
    candidates, folds = len(tuning.plan.candidates), len(tuning.folds.splits)
    return [
        f"Families: {families}",
        *([] if tuning.config.cv.scheme == "auto" else [f"Folds: {tuning.folds.description}"]),
        *tuning.folds.notes,
        f"{counted(candidates, 'candidate')} x {counted(folds, 'fold')} = "
        f"{counted(candidates * folds, 'fit')}, ranked by {tuning.metric.title}",
    ]


def _troubles(tuned: Tuned, record: SearchRecord) -> list[str]:
    result = tuned.result
    errors = Counter(error for error in result.errors if error)
    warnings = Counter(record.warnings)
    return [
        *([f"{counted(result.reused, 'fit')} came from the cache."] if result.reused else []),
        *tuned.notes,
        *(f"{counted(n, 'candidate')} failed: {cause}" for cause, n in errors.most_common(_LISTED)),
        *(f"Warned {counted(n, 'time')}: {text}" for text, n in warnings.most_common(_LISTED)),
    ]
