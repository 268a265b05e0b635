"""Run as `python -m benchmarks.speed [--quick] [CASE...]`. Exits with 1 if a target is missed."""

import argparse
import sys
from pathlib import Path

from benchmarks.speed import cluster, growth, peers, racing, unseen
from benchmarks.speed.timing import Effort, print_table
from benchmarks.speed.workloads import CHECKOUT

CASES = {
    "imdb": peers.imdb,
    "logistic": peers.logistic,
    "boosting": peers.boosting,
    "forest": peers.forest,
    "neighbours": peers.neighbours,
    "leave_one_out": peers.leave_one_out,
    "nothing_shared": peers.nothing_shared,
    "widened": peers.widened,
    "race": racing.racing,
    "unseen": unseen.unseen,
    "rows": growth.rows,
    "candidates": growth.candidates,
    "dask": cluster.dask,
    "autolog": peers.autolog,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="time long searches once, against GridSearchCV alone, and grow smaller ones",
    )
    parser.add_argument(
        "--data", type=Path, default=CHECKOUT.parent / "shared/data", help="has imdb_master.csv.gz"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown case {', '.join(unknown)}; choose from {', '.join(CASES)}")
    effort = Effort(arguments.quick, arguments.data)
    rows = (row for name in arguments.cases or CASES for row in CASES[name](effort))
    sys.exit(0 if print_table(rows) else 1)


if __name__ == "__main__":
    main()
