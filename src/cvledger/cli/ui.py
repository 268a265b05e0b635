"""`cvledger ui`."""

import click

from cvledger.core import layout


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), help="The default is 5000, or a free one.")
@click.option("--browser/--no-browser", default=True, help="Open the page.")
def ui(port: int | None, browser: bool) -> None:
    """Open MLflow's UI on the searches."""
    from cvledger.project.ui import open_ui

    layout.enter_project()
    open_ui(port, browser=browser)
