"""The time and the warnings of a block of code, also where several threads record at once.

`warnings.catch_warnings` swaps the filters of the whole process, and two threads that overlap in
it leave the wrong ones behind. Here one filter is added that applies to recording threads alone.
"""

import os
import threading
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any


@dataclass
class Cost:
    """`warnings` are counted by category and first line."""

    seconds: float = 0.0
    warnings: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.warnings + other.warnings)


_blocks: dict[object, tuple[Cost, threading.Thread, list[threading.Thread]]] = {}
"""The open blocks, each with its thread and the threads that ran when it began."""
_changing = threading.RLock()


def _current() -> Cost | None:
    """Return this thread's block, or else one that may have started it, as a forest does."""
    me, blocks = threading.current_thread(), list(_blocks.values())[::-1]
    own = (cost for cost, thread, _ in blocks if thread is me)
    return next(own, None) or next((cost for cost, _, old in blocks if me not in old), None)


class _WhileRecording(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return category is cls or _current() is not None


class _Recorded(Warning, metaclass=_WhileRecording):
    """As a filter's category, this matches every warning of a recording thread."""


def _show(usual: Any, message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
    if (cost := _current()) is None:
        usual(message, category, *where, **more)
    elif not issubclass(category, DeprecationWarning | ResourceWarning):
        first_line, _, rest = str(message).strip().partition("\n")
        if "Traceback" in rest:
            first_line += rest.rpartition("\n")[2]
        cost.warnings[f"{category.__name__}: {first_line}"] += 1


def _usual_show() -> Any:
    show: Any = warnings.showwarning
    return show.args[0] if getattr(show, "func", None) is _show else show


@contextmanager
def recording() -> Iterator[Cost]:
    """Time the block, and count its warnings instead of showing or raising them."""
    cost, block = Cost(), object()
    with _changing:
        _blocks[block] = cost, threading.current_thread(), threading.enumerate()
        warnings.showwarning = partial(_show, _usual_show())
        warnings.simplefilter("always", _Recorded)
    start = time.perf_counter()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - start
        with _changing:
            del _blocks[block]
            if not _blocks:
                with suppress(ValueError):
                    warnings.filters.remove(("always", None, _Recorded, None, 0))  # type: ignore[attr-defined]
                warnings.showwarning = _usual_show()


def _unlock() -> None:
    global _changing
    _changing = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock)  # The thread that held it is not in the child.
