"""`cvledger promote`."""

import click

from cvledger.core import layout


@click.command()
@click.argument("name", metavar="best|TRY|EXPERIMENT")
def promote(name: str) -> None:
    """Write the pool's leader, another try, or a DVC experiment's overrides into conf/."""
    from cvledger.project.promote import promote_experiment
    from cvledger.project.tools import names_revision

    layout.enter_project()
    if names_revision(name):
        promote_experiment(name)
    else:
        from cvledger.api.commands import promote_try

        promote_try(name)
