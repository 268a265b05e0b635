"""`cvledger sync`."""

import click

from cvledger.core import layout


@click.command()
def sync() -> None:
    """Merge this ledger with the team's, through the default DVC remote."""
    from cvledger.project.sync import run_sync

    layout.enter_project()
    run_sync()
