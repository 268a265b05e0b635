"""python -m benchmarks.leaks splits|copies|tries: run a study, and print its figures."""

import warnings
from itertools import islice

import click
import pandas as pd

from benchmarks.leaks.copies import shares_found
from benchmarks.leaks.drawn_tables import PARTS, real_tables
from benchmarks.leaks.listed_tables import DEPENDENT, SOUND
from benchmarks.leaks.splits import alarms
from benchmarks.leaks.tries import engineered_tries, tries_on, verdicts

part_option = click.option("--part", type=click.Choice(PARTS), default="held-out")


@click.group()
def main():
    warnings.simplefilter("ignore")


@main.command(help="Count false alarms on sound tables, and right splits of dependent ones.")
def splits():
    false_alarms = found = 0
    for table in SOUND:
        chosen, leaks = alarms(*table, fit=True)
        false_alarms += bool(chosen or leaks)
        click.echo(f"sound      {table[0]:30} chose {chosen}, leaks {leaks}")
    for table, right in DEPENDENT.items():
        chosen, leaks = alarms(*table)
        found += bool(set(chosen) & set(right))
        click.echo(f"dependent  {table[0]:30} chose {chosen}, leaks {leaks}")
    click.echo(f"False alarms: {false_alarms} of {len(SOUND)} sound tables")
    click.echo(f"Split by a right column: {found} of {len(DEPENDENT)} dependent tables")


@main.command(help="Count the tries that are named, on real targets and on every third shuffled.")
@part_option
@click.option("--tables", default=30)
def tries(part, tables):
    found = []
    for number, (_, frame) in enumerate(islice(real_tables(part, 2_000), tables)):
        cases = [tries_on(frame, noise=False), *engineered_tries(frame)]
        cases += [tries_on(frame, noise=True)] if number % 3 == 0 else []
        found += [verdict for case in cases for verdict in verdicts(*case)]
    found = pd.DataFrame(found)
    found["flattering and named"] = found.flattering & found.named
    counts = found.assign(tries=1).groupby(["kind", "name"]).sum()
    click.echo(f"{counts.to_string()}\n\n{counts.groupby('kind').sum().to_string()}")


@main.command(help="Plant copies of a quarter of each table's rows, and count those found.")
@part_option
@click.option("--tables", default=60)
def copies(part, tables):
    found = {
        (setting, name): shares_found(frame, setting)
        for name, frame in islice(real_tables(part, 10_000), tables)
        for setting in ("obvious", "all")
    }
    shares = pd.DataFrame(found).T
    click.echo(f"Mean shares:\n{shares.groupby(level=0).mean().round(3).to_string()}")
    more = shares.loc["all", "as it is"] - shares.loc["obvious", "as it is"]
    click.echo(f"Unchanged tables with 3% more under all:\n{more[more > 0.03].to_string()}")


if __name__ == "__main__":
    main()
