"""`cvledger discard`."""

import click


@click.command()
@click.argument("tries", metavar="TRY...", nargs=-1, required=True)
@click.option("--reason", required=True, metavar="TEXT", help="Why. It goes on record.")
def discard(tries: tuple[str, ...], reason: str) -> None:
    """Keep a try from leading the pool. It stays counted. A search's key names all its tries."""
    from cvledger.api.commands import discard_tries

    discard_tries(tries, reason)
