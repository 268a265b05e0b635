"""NumPy's and Python's global random generators, for code that takes no `random_state`."""

import os
import random
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

_turn = threading.RLock()


def seed_globally(seed: int | None) -> None:
    np.random.seed(seed)
    random.seed(seed)


def global_draws() -> int:
    """Return a number that changes whenever a global generator is used."""
    state = np.random.get_state(legacy=False)["state"]
    return hash((state["key"].tobytes(), state["pos"], random.getstate()))


def taking_turns() -> AbstractContextManager[Any]:
    """Keep other threads from fitting or scoring here, while code changes what they all share."""
    return _turn


@contextmanager
def using_generators(*, restore: bool = True) -> Iterator[None]:
    """Let one thread at a time fit, since all share the generators. Leave those as they were."""
    with _turn:
        numpy_state, python_state = np.random.get_state(), random.getstate()
        try:
            yield
        finally:
            if restore:
                np.random.set_state(numpy_state)
                random.setstate(python_state)


def _unlock() -> None:
    global _turn
    _turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock)  # The thread that held it is not in the child.
