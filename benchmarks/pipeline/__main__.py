"""Run as `python -m benchmarks.pipeline [CASE...]`."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.pipeline import interfaces, python_api, targets
from benchmarks.speed.timing import print_table
from benchmarks.speed.workloads import CHECKOUT


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pipeline")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="all of them by default")
    parser.add_argument(
        "--data", type=Path, default=CHECKOUT.parent / "shared/data", help="has imdb_master.csv.gz"
    )
    arguments = parser.parse_args()
    cases = {
        "imdb": partial(targets.imdb, arguments.data),
        "audit": targets.audit,
        "million": targets.million,
        "candidates": targets.candidates,
        "python": python_api.project_calls,
        "small": partial(interfaces.commands, 1_000),
        "large": partial(interfaces.commands, 100_000),
    }
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"unknown case {', '.join(unknown)}; choose from {', '.join(cases)}")
    with tempfile.TemporaryDirectory() as scratch:
        chosen = arguments.cases or cases
        print_table(row for name in chosen for row in cases[name](Path(scratch, name)))


if __name__ == "__main__":
    main()
