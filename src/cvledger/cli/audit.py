"""`cvledger audit`."""

import sys
from pathlib import Path
from typing import Any

import click

from cvledger.core import layout


@click.command()
@click.option("--json", "as_json", is_flag=True, help="With the keys of metrics.json on top.")
@click.option("--markdown", is_flag=True, help="For a pull request.")
@click.option("--check", is_flag=True, help="For CI: fail if this commit's claim does not hold.")
@click.option("--against", metavar="REV", help="Compare the winner with that commit's. No look.")
@click.option(
    "--import-from", metavar="URI", help="First copy that ledger's history into this one."
)
def audit(as_json: bool, markdown: bool, **options: Any) -> None:
    """Show who used which rows when, and the scores as they stand now."""
    if as_json and markdown:
        raise click.UsageError("Give --json or --markdown, not both.")
    from cvledger.project.audit import run_audit

    started_in = Path.cwd()
    layout.enter_project()
    form = "json" if as_json else "markdown" if markdown else "text"
    sys.exit(0 if run_audit(form, started_in=started_in, **options) else 1)
