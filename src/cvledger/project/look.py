"""`cvledger test`: approve one look at the current winner, and take it."""

import time
from contextlib import suppress
from datetime import date

from cvledger.config.sections import Sections
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.errors import UserError
from cvledger.data.table import read_table, table_digest
from cvledger.ledger.approvals import Approval, add_approval, read_approvals
from cvledger.ledger.describe import look_key
from cvledger.ledger.origin import current_origin
from cvledger.ledger.outcome import NO_TEST_SET
from cvledger.ledger.records import Damaged, Files
from cvledger.project.tools import reproduce
from cvledger.project.workspace import address_of, enter_search, open_ledger


def approve_look(reason: str) -> None:
    if not reason.strip():
        raise UserError("--reason is empty. Say why this winner is worth a look.")
    started, before = time.time() * 1000, None
    with suppress(Damaged):
        before = Files(layout.SEARCH).search.model
    reproduce(layout.stage_name("grid-search"), layout.repository())

    config, files = Sections(layout.SETTINGS).config, Files(layout.SEARCH)
    record, test = files.search, read_table(layout.TEST)
    if not len(test):
        raise UserError(f"{NO_TEST_SET} Set it to a share, such as 0.2.")
    reported = layout.METRICS.read_text("utf-8") if layout.METRICS.exists() else ""
    if before != record.model and (before or reported) and record.key not in reported:
        with open_ledger(address_of(config)) as store:
            if enter_search(store, config, files)[0].time >= started:
                raise UserError(
                    f"The project had changed, and its search has a winner that nobody has seen: "
                    f"{record.best.name}. No look was spent. Review it with `dvc repro`, then ask "
                    "again."
                )
    approval = Approval(
        look=look_key(record, record.winner, table_digest(test)),
        winner=record.best.name,
        reason=reason,
        by=current_origin().user,
        date=date.today(),
        candidates=config.test.candidates,
    )
    given = [(old.look, old.candidates) for old in read_approvals(layout.APPROVALS)]
    if (approval.look, approval.candidates) in given:
        say(f"{layout.APPROVALS} has approved this look already, and a repeat costs nothing.")
    else:
        add_approval(layout.APPROVALS, approval)
        say(f"Approved a look at {approval.winner} in {layout.APPROVALS}. Commit that too.")
    reproduce(layout.stage_name("report"), layout.repository())
