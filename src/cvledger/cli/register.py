"""`cvledger register`."""

import click

from cvledger.core import layout


@click.command()
@click.argument("name")
@click.option("--alias", metavar="A", help="Such as champion. It moves to this version.")
def register(name: str, alias: str | None) -> None:
    """Put the model that `predict` uses in MLflow's registry, with its scores."""
    from cvledger.project.register import register_model

    layout.enter_project()
    register_model(name, alias)
