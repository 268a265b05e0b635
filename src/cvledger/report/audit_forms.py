"""The audit for a terminal and for a pull request."""

import io
import shutil
import sys
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cvledger.ledger.assessment import Assessment
from cvledger.report.audit import Listing, listings
from cvledger.report.markdown import escaped, table
from cvledger.report.summary import advice, cautions, headline, in_the_terminal


def as_text(assessment: Assessment | None, data: dict[str, Any], remarks: list[str]) -> str:
    parts = []
    if assessment:
        parts = [
            "\n".join(in_the_terminal(assessment, data["findings"])),
            *map(_drawn, listings(assessment, data)),
        ]
    return "\n\n".join([*parts, *remarks])


def _drawn(listing: Listing) -> str:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in listing.header:
        grid.add_column(name, overflow="fold")
    for row in listing.rows:
        grid.add_row(*map(Text, row))
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 400
    Console(file=(drawn := io.StringIO()), width=width, color_system=None).print(grid)
    return "\n".join([listing.title, *map(str.rstrip, drawn.getvalue().splitlines())])


def as_markdown(assessment: Assessment | None, data: dict[str, Any], remarks: list[str]) -> str:
    parts = ["## Audit", *map(escaped, remarks)]
    if assessment:
        figures = [[line.label, line.value, line.remark] for line in headline(assessment)]
        parts.append(table(["", "", ""], [*figures, ["Verdict", assessment.verdict.name, ""]]))
        parts += map(escaped, [advice(assessment), *cautions(assessment), *data["findings"]])
        for listing in listings(assessment, data):
            parts += [f"### {escaped(listing.title)}", table(listing.header, listing.rows)]
    return "\n\n".join(parts)
