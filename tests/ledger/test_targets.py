import numpy as np
import pytest

from cvledger.core.predictions import Rows
from cvledger.ledger.targets import compare_labels

RANDOM = np.random.default_rng(0)
WAGE, OTHER = RANDOM.lognormal(size=(2, 200))
GRADE = np.digitize(WAGE, [0.5, 1, 2])


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        (Rows(WAGE, 0), Rows(np.log(WAGE), 0), True),
        (Rows(WAGE, 0), Rows((WAGE > 1) * 1, 2), True),
        (Rows(GRADE, 4), Rows(GRADE % 2, 2), True),
        (Rows(WAGE, 0), Rows(WAGE + OTHER, 0), False),
        (Rows(WAGE, 0), Rows((OTHER > 1) * 1, 2), False),
        (Rows(GRADE, 4), Rows((OTHER > 1) * 1, 2), False),
    ],
)
def test_a_target_made_from_another_is_that_target_with_other_labels(old, new, same):
    index = np.arange(200)
    for first, second in ((old, new), (new, old)):
        agree, _, found = compare_labels(first, index, second, index)
        assert (found, agree.any()) == (same, False)
