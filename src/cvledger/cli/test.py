"""`cvledger test`."""

import click

from cvledger.core import layout


@click.command()
@click.option("--reason", required=True, metavar="TEXT", help="Why now. It goes on record.")
def test(reason: str) -> None:
    """Spend one look at the test set on the current winner."""
    from cvledger.project.look import approve_look

    layout.enter_project()
    approve_look(reason)
