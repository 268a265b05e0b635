"""`cvledger stage`."""

from importlib import import_module

import click

from cvledger.core import layout


@click.command(hidden=True)
@click.argument("name", type=click.Choice(layout.STAGES))
def stage(name: str) -> None:
    """Run one stage. dvc.yaml calls this."""
    layout.enter_project()
    import_module(f"cvledger.pipeline.{name.replace('-', '_')}").run()
