"""What commands print, and how counts and scores are written for people."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import floor, log10

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Return text that a terminal shows and does not obey."""
    return _CONTROL.sub("\ufffd", text)


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line), flush=True)


def warn(line: str) -> None:
    """Say something that must not mix with output that a program reads."""
    print(printable(line), file=sys.stderr, flush=True)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def number(value: float, *, like: float | None = None) -> str:
    """Write a score with three decimals, or where it is far from 1 with about four digits.

    A difference between scores gets the decimals of a score `like` them.
    """
    scale = abs(value if like is None else like)
    size = floor(log10(scale)) if 0 < scale < float("inf") else 0
    if size < -5 or size > 11:
        return f"{value:z.3g}"
    return f"{value:z,.{2 - size if size < -2 else min(3, max(0, 3 - size))}f}"


@contextmanager
def progress(noun: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, total). It rewrites one line, or in a log adds one at times."""
    live = sys.stdout.isatty()
    start = shown = time.monotonic()
    last = -1

    def show(done: int, total: int) -> None:
        nonlocal shown, last
        now = time.monotonic()
        if done != last and (now - shown >= (0.1 if live else 10) or done == total):
            shown, last = now, done
            line = f"  {done:,} of {total:,} {noun} in {now - start:.0f} s"
            print(f"\r{line}" if live else line, end="" if live else "\n", flush=True)

    try:
        yield show
    finally:
        if live:
            print()
