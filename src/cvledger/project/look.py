"""`cvledger test`: one look at the current winner, with its approval."""

import time
from contextlib import nullcontext, suppress
from pathlib import Path

from cvledger.config.sections import Sections
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.errors import UserError
from cvledger.data.table import read_table
from cvledger.ledger.files import Damaged, Files
from cvledger.ledger.history import History
from cvledger.ledger.outcome import LOST_LOOK, NO_TEST_SET
from cvledger.ledger.remote import Unreachable
from cvledger.project.against import compare_with
from cvledger.project.assessing import winner_of
from cvledger.project.claims import read_metrics
from cvledger.project.locating import model_folder
from cvledger.project.looking import (
    approve,
    check_reason,
    look_at_winner,
    model_of,
    refuse_if_behind,
)
from cvledger.project.shipped import Shipped
from cvledger.project.tools import reproduce
from cvledger.project.workspace import address_of, enter_outputs, history_of, open_ledger


def _extent(history: History) -> object:
    return [(past.entry.key, past.entry.batches) for past in history.searches], history.discarded


def spend_look(reason: str, *, anyway: bool, against: Path | str | None = None) -> None:
    """`against` is a champion's folder or address, to compare the winner with."""
    check_reason(reason)
    with model_folder(against, Path()) if against else nullcontext() as champion:
        answer = _look(reason, champion, anyway=anyway)
    reproduce(layout.stage_name("report"), layout.repository())
    # A review checks the report's figures. The look itself has been sent, or has said why not.
    config = Sections(layout.SETTINGS).config
    with open_ledger(address_of(config)) as store, suppress(Unreachable):
        store.sync()
    if answer:
        say("", *answer)


def _look(reason: str, champion: Path | None, *, anyway: bool) -> list[str]:
    started, seen = time.time() * 1000, None
    with suppress(Damaged):
        seen = Files(layout.SEARCH).search.best.key
    reproduce(layout.stage_name("grid-search"), layout.repository())
    config, files = Sections(layout.SETTINGS).config, Files(layout.SEARCH)
    record, test, claimed = files.search, read_table(layout.TEST), read_metrics()
    if not len(test):
        raise UserError(f"{NO_TEST_SET} Set it to a share, such as 0.2.")
    with open_ledger(address_of(config)) as store:
        enter_outputs(store, config)
        history = history_of(store, files)
        pool, searches = winner_of(history, config).pool, _extent(history)
        is_new = pool.tries[record.best.key].search.time >= started
        changed = seen != record.best.key and (seen or claimed)
        if changed and is_new and claimed.get("search") != record.key:
            raise UserError(
                f"The project had changed, and its search has a winner that nobody has seen: "
                f"{record.best.name}. No look was spent. Review it with `dvc repro`, then ask "
                "again."
            )

        def before(announcement: str) -> None:
            say(announcement)
            if not anyway:
                # The look may have brought in the team's searches.
                known = pool if _extent(history) == searches else winner_of(history, config).pool
                refuse_if_behind(known, record.best.key, "--anyway")

        answer = []
        if champion:
            answer = compare_with(Shipped(store, champion), history, config, test, reason, before)
        outcome = look_at_winner(history, config, test, reason, before)
    if record.winner not in outcome.looks:
        raise UserError(LOST_LOOK)
    model = model_of(record, record.winner)
    if approve(Path(), config, outcome.looks[record.winner], model, reason):
        say(f"Approved a look at {model.name} in {layout.APPROVALS}. Commit that too.")
    else:
        say(f"{layout.APPROVALS} has approved this look already, and a repeat costs nothing.")
    return answer
