"""What happens around a call of the user's estimator: time, warnings, random draws."""

import random
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Cost:
    seconds: float = 0.0
    warnings: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.warnings + other.warnings)


@contextmanager
def recording() -> Iterator[Cost]:
    """Time the block, and count its warnings by category and first line."""
    cost = Cost()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)
        warnings.simplefilter("ignore", DeprecationWarning)
        start = time.perf_counter()
        try:
            yield cost
        finally:
            cost.seconds = time.perf_counter() - start
            for warning in caught:
                first_line, _, rest = str(warning.message).strip().partition("\n")
                if "Traceback" in rest:
                    first_line += rest.rpartition("\n")[2]
                cost.warnings[f"{warning.category.__name__}: {first_line}"] += 1


def seed_globally(seed: int | None) -> None:
    np.random.seed(seed)
    random.seed(seed)


def global_draws() -> int:
    """Return a number that changes whenever a global generator is used."""
    state = np.random.get_state(legacy=False)["state"]
    return hash((state["key"].tobytes(), state["pos"], random.getstate()))


@contextmanager
def keeping_generators() -> Iterator[None]:
    """Leave the caller's global generators as they were."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
