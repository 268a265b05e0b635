"""Entries that have no predictions: a try is discarded, or test rows were predicted."""

from cvledger.core.digest import digest
from cvledger.ledger.mlflow.runs import note_run
from cvledger.ledger.mlflow.store import Store
from cvledger.ledger.mlflow.writing import enter
from cvledger.ledger.records import Origin


def add_note(
    store: Store, experiment: str, origin: Origin, about: str, title: str, **facts: object
) -> None:
    """Enter a note, unless the ledger has one with these facts from this project."""
    key = digest(about, origin.project, sorted(facts.items()))
    enter(store, note_run(key, origin, title, about=about, **facts), experiment)
