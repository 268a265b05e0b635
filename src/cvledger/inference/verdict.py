"""What the scores say together."""

from dataclasses import dataclass
from math import hypot, isnan
from statistics import NormalDist

from cvledger.core.predictions import Estimate

ONE_SIDED = NormalDist().inv_cdf(0.95)


@dataclass(frozen=True)
class Verdict:
    """The verdict's name, and the three parts that add up to `cv_best - test`.

    The parts are None without a test score. `noise` and `unexplained` are negative where the test
    score is above the corrected one.
    """

    name: str
    selection: float | None
    noise: float | None
    unexplained: float | None


def judge(
    *, cv_best: float, corrected: Estimate, test: Estimate | None, signal: bool, leak: bool
) -> Verdict:
    """Return the first verdict that applies.

    The order is suspected_leak, no_signal, test_withheld, unexplained_gap, consistent. `signal`
    is the answer of `baseline.has_signal`.
    """
    alarm = "suspected_leak" if leak else None if signal else "no_signal"
    if test is None or isnan(test.value):
        return Verdict(alarm or "test_withheld", None, None, None)
    rest = corrected.value - test.value
    allowed = ONE_SIDED * hypot(corrected.error, test.error)
    noise = min(max(rest, -allowed), allowed)
    name = alarm or ("unexplained_gap" if rest > allowed else "consistent")
    return Verdict(name, cv_best - corrected.value, noise, rest - noise)
