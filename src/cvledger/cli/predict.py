"""`cvledger predict`."""

from pathlib import Path

import click

from cvledger.cli.options import FILE, MODEL
from cvledger.core import layout
from cvledger.core.errors import UserError


@click.command()
@click.argument("file", type=FILE)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, resolve_path=True, path_type=Path),
    help="CSV or Parquet.",
)
@click.option("--model", type=MODEL, help="A folder or an address. The default is the project's.")
@click.option("--encoding", metavar="NAME", help="The default is the project's data.encoding.")
@click.option("--sheet", metavar="NAME", help="Of a workbook.")
def predict(file: Path, output: Path, model: Path | str | None, **reading: str | None) -> None:
    """Label the rows of FILE with the winner."""
    from cvledger.project.predict import predict_file

    try:
        layout.enter_project()
        root = Path.cwd()
    except UserError:
        if model is None:
            raise
        root = None
    predict_file(file, output, model, root, **reading)
