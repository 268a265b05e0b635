"""`cvledger init`."""

from pathlib import Path
from typing import Any

import click

# Links are not followed: DVC may keep a tracked file as a link into its cache.
_TABLE = click.Path(exists=True, dir_okay=False, path_type=Path)
_ONE_TABLE = " For a pair of training and test files, give the second as --test-data."


class _EachOptionOnce(click.Command):
    """Refuses a repeated option, of which click would keep the last value without a word."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, seen = self.make_parser(ctx).parse_args(list(args))
        for option in seen:
            if seen.count(option) > 1 and not option.multiple:
                fix = _ONE_TABLE if option.name == "data" else " Give it once."
                raise click.UsageError(f"{option.opts[0]} is given more than once.{fix}", ctx)
        return super().parse_args(ctx, args)


@click.command(cls=_EachOptionOnce)
@click.argument("folder", metavar="DIR", required=False, type=click.Path(path_type=Path))
@click.option("--data", required=True, type=_TABLE, help="CSV, TSV, Parquet, xlsx or JSON Lines.")
@click.option("--test-data", type=_TABLE, help="The test set, or rows to predict if unlabelled.")
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option("--here", is_flag=True, help="Join the git and DVC project in this folder.")
@click.option("--id", multiple=True, metavar="COLUMN", help="Names a row. Repeatable.")
@click.option("--group", metavar="COLUMN", help="Rows that share its value stay together.")
@click.option(
    "--time",
    multiple=True,
    metavar="COLUMN",
    help="Nothing trains on its future. Repeat it for parts, such as year, month and day.",
)
@click.option(
    "--detect/--no-detect", default=True, help="Choose a time or a group from the rows (default)."
)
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
    if len(keys["time"]) == 1:
        given["time"] = keys["time"][0]
    if folder:
        create(folder, data, given, metric)
    else:
        join(data, given, metric)
