"""`cvledger test`."""

from pathlib import Path

import click

from cvledger.cli.options import MODEL
from cvledger.core import layout


@click.command()
@click.option("--reason", metavar="TEXT", help="Why now. It goes on record.")
@click.option("--against", type=MODEL, help="A champion to compare with: a folder or an address.")
@click.option("--anyway", is_flag=True, help="Go on though the pool holds a clearly better try.")
def test(reason: str | None, against: Path | str | None, anyway: bool) -> None:
    """Spend one look at the test set on the current winner."""
    if reason is None and against is None:
        raise click.UsageError("Missing option '--reason'. Say why this winner is worth a look.")
    from cvledger.project.look import spend_look

    layout.enter_project()
    if reason is None:
        reason = f"Against {against.name if isinstance(against, Path) else against}"
    spend_look(reason, anyway=anyway, against=against)
