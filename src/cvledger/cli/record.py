"""`cvledger record`."""

from pathlib import Path

import click

from cvledger.cli.options import FILE


@click.command()
@click.argument("file", type=FILE)
@click.option("--name", required=True, metavar="NAME", help="Of the model that made them.")
@click.option("--encoding", default="utf-8", metavar="NAME", help="Such as cp1252.")
@click.option("--sheet", metavar="NAME", help="Of a workbook.")
def record(file: Path, name: str, encoding: str, sheet: str | None) -> None:
    """Enter the out-of-fold predictions in FILE as a try."""
    from cvledger.api.commands import record_file

    record_file(file, name, encoding, sheet)
