"""`cvledger init`."""

from pathlib import Path
from typing import Any

import click

from cvledger.cli.options import FILE


@click.command()
@click.argument("folder", metavar="DIR", required=False, type=click.Path(path_type=Path))
@click.option("--data", required=True, type=FILE, help="CSV, TSV, Parquet, xlsx or JSON Lines.")
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option("--here", is_flag=True, help="Join the git and DVC project in this folder.")
@click.option("--id", multiple=True, metavar="COLUMN", help="Names a row. Repeatable.")
@click.option("--group", metavar="COLUMN", help="Rows that share its value stay together.")
@click.option("--time", metavar="COLUMN", help="Nothing trains on its future.")
@click.option("--weight", metavar="COLUMN", help="Sample weights.")
@click.option("--text", multiple=True, metavar="COLUMN", help="Free text. Repeatable.")
@click.option("--drop", multiple=True, metavar="COLUMN", help="Not a feature. Repeatable.")
@click.option("--task", type=click.Choice(["classification", "regression"]), help="If misread.")
@click.option("--positive", metavar="LABEL", help="The class to flag.")
@click.option("--metric", metavar="NAME", help="A scikit-learn scorer.")
@click.option("--encoding", metavar="NAME", help="Such as cp1252. The default is utf-8.")
@click.option("--missing", multiple=True, metavar="WORD", help="Means no value. Repeatable.")
@click.option("--sheet", metavar="NAME", help="Of a workbook.")
@click.option(
    "--column-names",
    metavar="A,B,...",
    callback=lambda _, __, names: names and names.split(","),
    help="Of a file without a header.",
)
@click.option("--decimal", type=click.Choice([".", ","]), help="If the file leaves it open.")
@click.option("--day-first/--month-first", default=None, help="If the dates leave it open.")
def init(folder: Path | None, data: Path, here: bool, metric: str | None, **keys: Any) -> None:
    """Make a git and DVC project for your own table."""
    if here == bool(folder):
        raise click.UsageError("Give either DIR, for a new project, or --here.")
    from cvledger.project.create import create
    from cvledger.project.join import join

    given = {
        k: list(v) if isinstance(v, tuple) else v for k, v in keys.items() if v not in (None, ())
    }
    if folder:
        create(folder, data, given, metric)
    else:
        join(data, given, metric)
