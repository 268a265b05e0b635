"""`cvledger score`."""

from pathlib import Path

import click

from cvledger.cli.options import FILE, MODEL
from cvledger.core import layout


@click.command()
@click.argument("file", type=FILE)
@click.option("--model", type=MODEL, help="A folder or an address. The default is the project's.")
@click.option("--encoding", metavar="NAME", help="The default is the project's data.encoding.")
@click.option("--sheet", metavar="NAME", help="Of a workbook.")
def score(file: Path, model: Path | str | None, **reading: str | None) -> None:
    """Score a shipped model on the newly labelled rows of FILE."""
    from cvledger.project.score import score_file

    layout.enter_project()
    score_file(file, model, **reading)
