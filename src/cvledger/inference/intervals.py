"""From a standard error to an interval that stays honest on few rows and near a perfect score."""

from dataclasses import dataclass, replace
from math import exp, inf, isfinite, sqrt

from cvledger.core.predictions import Estimate


@dataclass(frozen=True)
class Evidence:
    """What a score rests on.

    `support` is the effective number of independent rows, and `freedom` the degrees of freedom of
    its error. `drop` is what the score would lose if the predictions were guesses; it is set where
    the metric has no range to tell how much a mistake, as yet unseen, might cost.
    """

    bounds: tuple[float, float]
    support: float
    freedom: float
    drop: float = 0.0


def quantile(freedom: float, tail: float) -> float:
    """Student's t with this chance above it."""
    from scipy.special import stdtrit

    return float(-stdtrit(freedom, tail))


def interval(value: float, error: float, evidence: Evidence, *, tail: float = 0.025) -> Estimate:
    """Return the interval that leaves `tail` on each side."""
    worst, best = evidence.bounds
    t, z = quantile(evidence.freedom, tail), quantile(inf, tail)
    unseen = z * z / (evidence.support + z * z)
    if isfinite(worst) and isfinite(best):
        span = best - worst
        place = (value - worst) / span
        down = span * _wilson(1 - place, t * error / span, unseen)
        up = span * _wilson(place, t * error / span, unseen)
        least = span * unseen / (z * z)
        down, up, error = max(down, z * least), max(up, z * least), max(error, least)
    else:
        down = up = t * error
        if isfinite(best) and best > value:
            # A loss is skewed, and its error grows with it: reach further towards worse.
            down = (best - value) * (exp(min(down / (best - value), 3)) - 1)
        down = max(down, t * error, evidence.drop * unseen)
        error = max(error, evidence.drop * unseen / (z * z))
    return Estimate(value, max(worst, value - down), min(best, value + up), error)


def error_below(value: float, error: float, evidence: Evidence) -> float:
    """The standard error to use in a one-sided 5% test of whether `value` is too high.

    A lucky score also understates its error, so, as in a score test, this is the error that the
    score would have at the limit.
    """
    limit = interval(value, error, replace(evidence, freedom=inf), tail=0.05)
    return max(limit.error, (value - limit.low) / quantile(inf, 0.05))


def _wilson(place: float, reach: float, unseen: float) -> float:
    """How far above `place`, on a scale from 0 to 1, the truth may be.

    The variance at a value further from the edge is the measured one plus what a proportion's
    would gain on the way. For a proportion this is the limit of Wilson (1927).
    """
    slope = unseen * (1 - 2 * place) / 2
    return max(reach, slope + sqrt(slope**2 + (1 - unseen) * reach**2))
