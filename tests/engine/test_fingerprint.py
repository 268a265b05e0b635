import sys
from itertools import combinations
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_selector
from sklearn.preprocessing import StandardScaler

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
from dataclasses import dataclass
from functools import cached_property
POWER = 2
def helper(X, offset=0):
    return X ** POWER + offset if X else Step
@dataclass
class Step:
    size: int = 1
    @cached_property
    def half(self):
        return 0.5
    def transform(self, X):
        return [helper(x) for x in X]
"""


def notebook(cell, **names):
    names |= {"__name__": "__main__"}
    exec(cell, names)
    return names


@pytest.mark.parametrize(
    "edit", [("POWER = 2", "POWER = 3"), ("offset=0", "offset=1"), ("+", "-"), ("0.5", "0.6")]
)
def test_a_notebooks_class_stands_for_all_that_it_uses(edit):
    assert key(notebook(CELL)["Step"]) == key(notebook(CELL)["Step"])
    assert key(notebook(CELL)["Step"]) != key(notebook(CELL.replace(*edit))["Step"])


def test_other_variables_of_the_notebook_do_not_count():
    cell = "def step(X): return X.grid"
    assert key(notebook(cell, grid=[1])["step"]) == key(notebook(cell, grid=[1, 2])["step"])


def test_a_key_does_not_depend_on_what_was_read_before():
    names, fingerprint = notebook(CELL), Fingerprinter()
    fingerprint(names["Step"])
    assert fingerprint(names["helper"]).key == key(names["helper"])


def test_a_module_counts_as_loaded_and_not_only_as_saved(tmp_path, monkeypatch):
    (tmp_path / "tools.py").write_text("def shift(X):\n    return X + 2\n")
    monkeypatch.syspath_prepend(tmp_path)
    keys = []
    for loaded in ("def shift(X): return X + 1", "def shift(X): return X + 2"):
        tools = ModuleType("tools")
        exec(loaded, vars(tools))
        keys.append(key(notebook("def step(X): return tools.shift(X)", tools=tools)["step"]))
    assert keys[0] != keys[1]
    assert "tools" not in sys.modules


def test_an_import_inside_a_notebooks_function_counts(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    step = notebook("def step(X):\n    import sizes\n    return X * sizes.N")["step"]
    keys = []
    for text in ("N = 1", "N = 1", "N = 2"):
        (tmp_path / "sizes.py").write_text(text)
        keys.append(key(step))
    assert keys[0] == keys[1] != keys[2]
