import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvledger.core.predictions import Estimate
from cvledger.inference.verdict import judge

CORRECTED = Estimate(0.80, 0.72, 0.88, 0.03)


def look(value):
    return Estimate(value, 0, 1, 0.04)


@pytest.mark.parametrize(
    ("baseline", "test", "name"),
    [
        (0.72, None, "no_signal"),
        (0.75, look(0.5), "no_signal"),
        (0.5, None, "test_withheld"),
        (0.5, look(float("nan")), "test_withheld"),
        (0.5, look(0.717), "unexplained_gap"),
        (0.5, look(0.719), "consistent"),
        (None, look(0.99), "consistent"),
    ],
)
def test_the_first_verdict_that_applies(baseline, test, name):
    assert judge(cv_best=0.85, corrected=CORRECTED, baseline=baseline, test=test).name == name


@given(st.floats(0, 1))
def test_the_parts_add_up_to_the_gap(value):
    verdict = judge(cv_best=0.85, corrected=CORRECTED, baseline=0.5, test=look(value))
    assert verdict.selection + verdict.noise + verdict.unexplained == pytest.approx(0.85 - value)
    assert (verdict.unexplained > 0) == (verdict.name == "unexplained_gap")
