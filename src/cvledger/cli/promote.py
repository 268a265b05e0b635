"""`cvledger promote`."""

import click

from cvledger.core import layout


@click.command()
@click.argument("experiment")
def promote(experiment: str) -> None:
    """Write a DVC experiment's overrides into conf/, so that they last."""
    from cvledger.project.promote import promote_experiment

    layout.enter_project()
    promote_experiment(experiment)
