"""`cvledger folds`."""

from pathlib import Path

import click

from cvledger.cli.options import OUTPUT


@click.command()
@click.option("-o", "--output", required=True, type=OUTPUT, help="CSV or Parquet.")
def folds(output: Path) -> None:
    """Write the training rows' ids and folds, for cross-validation in another tool."""
    from cvledger.api.commands import write_folds

    write_folds(output)
