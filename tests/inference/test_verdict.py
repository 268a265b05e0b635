import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvledger.core.predictions import Estimate
from cvledger.inference.verdict import judge

CORRECTED = Estimate(0.80, 0.72, 0.88, 0.03)


def look(value):
    return Estimate(value, 0, 1, 0.04)


@pytest.mark.parametrize(
    ("leak", "signal", "test", "name"),
    [
        (True, False, None, "suspected_leak"),
        (True, True, look(0.5), "suspected_leak"),
        (False, False, None, "no_signal"),
        (False, False, look(0.5), "no_signal"),
        (False, True, None, "test_withheld"),
        (False, True, look(float("nan")), "test_withheld"),
        (False, True, look(0.717), "unexplained_gap"),
        (False, True, look(0.719), "consistent"),
        (False, True, look(0.99), "consistent"),
    ],
)
def test_the_first_verdict_that_applies(leak, signal, test, name):
    verdict = judge(cv_best=0.85, corrected=CORRECTED, test=test, signal=signal, leak=leak)
    assert verdict.name == name


@given(st.floats(0, 1))
def test_the_parts_add_up_to_the_gap(value):
    verdict = judge(cv_best=0.85, corrected=CORRECTED, test=look(value), signal=True, leak=False)
    assert verdict.selection + verdict.noise + verdict.unexplained == pytest.approx(0.85 - value)
    assert (verdict.unexplained > 0) == (verdict.name == "unexplained_gap")
