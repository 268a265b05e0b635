from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from engine.plain import along, assert_same_result, same, search, table
from scipy import sparse
from sklearn.compose import make_column_selector
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from cvledger.engine.cache import FitCache
from cvledger.engine.fingerprint import Fingerprinter


def key(value):
    return Fingerprinter()(value).key


class Power:
    def __init__(self, exponent):
        self.exponent = exponent

    def __call__(self, X):
        return X**self.exponent


def values():
    return [
        *(1, 1.0, True, "1", b"1", None, [1], (1,), {1}, {1: 1}, np.int8(1)),
        *(["ab", "c"], ["a", "bc"], ["abc"], [["ab"], "c"]),
        *(np.zeros(4), np.zeros((2, 2)), np.zeros((2, 2), order="F"), np.zeros(4, dtype=int)),
        *(np.ma.array([1, 2], mask=mask) for mask in ([0, 1], [1, 0])),
        *(pd.Series(cells, dtype="str") for cells in (["a", None], ["a", "nan"], [None, "a"])),
        *(pd.Categorical(["a"], categories=levels) for levels in (["a"], ["a", "b"])),
        *(pd.DataFrame({name: [1]}) for name in "ab"),
        *(sparse.csr_array(cells) for cells in ([[0, 1]], [[1, 0]])),
        *(np.random.RandomState(seed) for seed in (0, 1)),
        *(np.log, np.exp, np.median, np.mean),
        *(make_column_selector(pattern=pattern) for pattern in ("^a", "^b")),
        *(Power(exponent) for exponent in (1, 2)),
        *(lambda X: X + 1, lambda X: X + 2),
        *(StandardScaler().fit([[0], [top]]) for top in (1, 2)),
        StandardScaler(),
        StandardScaler(with_mean=False),
        StandardScaler().set_output(transform="pandas"),
    ]


def test_equal_values_have_one_key_and_no_others_do():
    keys = [key(value) for value in values()]
    assert keys == [key(value) for value in values()]
    assert not [(a, b) for a, b in combinations(range(len(keys)), 2) if keys[a] == keys[b]]


def test_what_cannot_be_read_never_matches():
    unreadable = (number for number in range(3))
    assert key(unreadable) != key(unreadable)


CELL = """
from sklearn.base import BaseEstimator, TransformerMixin
COLUMN = 0
def helper(X, power=1):
    return X[:, [COLUMN]] ** power
class Step(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self
    def transform(self, X):
        return helper(X) + 1
"""
EDITS = [("COLUMN = 0", "COLUMN = 1"), ("power=1", "power=2"), ("+ 1", "* 9")]
MODEL = Pipeline([("step", "passthrough"), ("clf", LogisticRegression())])


def notebook(cell):
    names = {"__name__": "__main__"}
    exec(cell, names)
    return names


def test_a_grid_may_hold_several_definitions_of_one_name():
    runs = [notebook(cell) for cell in (CELL, *(CELL.replace(*edit) for edit in EDITS))]
    steps = [step for run in runs for step in (run["Step"](), FunctionTransformer(run["helper"]))]
    same(MODEL, {"step": steps}, *table(), scoring="neg_log_loss")


@pytest.mark.parametrize("edit", EDITS)
def test_a_cell_that_is_run_again_keeps_its_fits_only_if_it_does_the_same(edit, tmp_path):
    def run(cell, **options):
        return search(MODEL, along("step", [notebook(cell)["Step"]()]), **options)

    cache = FitCache(tmp_path, gb=0.1)
    run(CELL, cache=cache)
    assert run(CELL + "other = 5  # A comment.", cache=cache).reused == 3
    edited = run(CELL.replace(*edit), cache=cache)
    assert edited.reused == 0
    assert_same_result(edited, run(CELL.replace(*edit)))


def test_a_function_may_refer_to_itself():
    def countdown(n):
        return countdown(n - 1) if n else 0

    fingerprint = Fingerprinter()
    assert fingerprint(countdown) == fingerprint(countdown)
