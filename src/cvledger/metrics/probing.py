"""What a scoring function wants and which way it points, found by calling it on made-up rows.

A `Scoring` is `f(y, output)`, with class codes or numbers for `y`. It returns NaN for input that
the function refuses.
"""

from collections.abc import Callable, Iterator
from math import isclose

import numpy as np

from cvledger.core.predictions import Output

Scoring = Callable[[np.ndarray, np.ndarray], float]

_ROWS = 240
"""Enough for a "top 5%" to mean something, and few enough for a function that loops over pairs."""


def direction(score: Scoring, n_classes: int, output: Output) -> int:
    """Return 1 if perfect predictions score higher than poor ones, and -1 if they score lower.

    Return 0 if the poor ones disagree, as for a signed bias, or if none makes a difference.
    """
    for y, perfect, poor in _contrasts(n_classes, output):
        best = score(y, perfect)
        if signs := {_compare(best, score(y, other)) for other in poor} - {0}:
            return signs.pop() if len(signs) == 1 else 0
    return 0


def wanted_output(score: Scoring, n_classes: int, *, hint: Output | None = None) -> Output:
    """Return the output that the function is written for.

    Many functions accept both labels and probabilities of two classes. They get probabilities if
    they do something with them that labels do not allow. `hint` is the output that the function's
    signature asks for, which settles any case in which probabilities work.
    """
    if not (n_classes and (sign := direction(score, n_classes, "proba"))):
        return "label"
    if hint == "score":
        return hint
    y, proba = _calibrated(n_classes)
    value = score(y, proba)
    labels = proba.argmax(axis=1) if n_classes > 2 else (proba >= 0.5).astype(int)
    if not hint and _same(value, score(y, labels)):
        return "label"  # It only rounds them.
    if n_classes > 2:
        return "proba"
    if _same(value, score(y, np.log(proba / (1 - proba)))):
        return "score"  # It only ranks the rows, so a decision function serves too.
    # A function that cuts them itself does not notice a tiny change.
    has_own_threshold = value == score(y, proba ** (1 + 1e-7))
    # Arithmetic on labels, such as a profit, also runs on probabilities. But the labels of some
    # threshold then score better, which they never do under a proper scoring rule.
    cuts = np.quantile(proba, np.linspace(0, 1, 21))
    thresholded = [score(y, (proba >= cut).astype(int)) for cut in (*cuts, 1)]
    labels_suffice = any(sign * (other - value) >= 0 for other in thresholded)
    return "label" if labels_suffice and not (hint or has_own_threshold) else "proba"


def example(n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a target and poor labels for it, to show why a function fails."""
    y, _, poor = next(_contrasts(n_classes, "label"))
    return y, poor[0]


def _same(one: float, other: float) -> bool:
    return isclose(one, other, rel_tol=1e-9, abs_tol=1e-12)


def _compare(one: float, other: float) -> int:
    """The sign of the difference: 0 if they are equal but for rounding, or if either is NaN."""
    return 0 if _same(one, other) else int(one > other) - int(one < other)


def _contrasts(
    n_classes: int, output: Output
) -> Iterator[tuple[np.ndarray, np.ndarray, list[np.ndarray]]]:
    """Yield a target, perfect predictions and poor ones. Later ones serve where earlier fail."""
    random = np.random.default_rng(0)
    y: np.ndarray
    if not n_classes:
        spread = random.uniform(0.05, 0.6, _ROWS)
        # A function may need positive values, both signs, shares, large values or whole numbers.
        signed = random.normal(size=_ROWS)
        for y in (20 * spread, signed, spread, 1e12**spread, np.ceil(10 * spread)):
            # A ratio to the error is undefined for perfect predictions.
            for perfect in (y, y * random.normal(1, 1e-3, _ROWS)):
                yield y, perfect, [random.permutation(perfect), 1.5 * perfect, perfect / 2]
        return
    y, _ = _calibrated(n_classes)
    wrong = [random.permutation(y), (y + 1) % n_classes]
    if output == "label":
        yield y, y, [*wrong, np.zeros_like(y), np.full_like(y, n_classes - 1)]
        # An odds ratio is undefined without mistakes.
        yield y, np.where(np.arange(len(y)) % 10, y, wrong[1]), wrong[:1]
        return
    doubt = random.uniform(0.01, 0.05, (len(y), 1))
    sure = [np.eye(n_classes)[codes] * (1 - doubt) + doubt / n_classes for codes in (y, *wrong)]
    perfect, *poor = (proba[:, 1] if n_classes == 2 else proba for proba in sure)
    yield y, perfect, poor


def _calibrated(n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return class codes, all classes among them, and the probabilities they were drawn with."""
    random = np.random.default_rng(0)
    proba = random.dirichlet(np.ones(n_classes), max(_ROWS, 3 * n_classes))
    y = random.multinomial(1, proba).argmax(axis=1)
    y[:n_classes] = np.arange(n_classes)
    return y, proba[:, 1] if n_classes == 2 else proba
