"""`cvledger test`."""

import click

from cvledger.core import layout


@click.command()
@click.option("--reason", required=True, metavar="TEXT", help="Why now. It goes on record.")
@click.option("--anyway", is_flag=True, help="Go on though the pool holds a clearly better try.")
def test(reason: str, anyway: bool) -> None:
    """Spend one look at the test set on the current winner."""
    from cvledger.project.look import spend_look

    layout.enter_project()
    spend_look(reason, anyway=anyway)
