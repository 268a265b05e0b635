import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvledger.config.compose import compose_conf
from cvledger.config.editing import editing, literal
from cvledger.config.grids import expand
from cvledger.config.schema import Recipe
from cvledger.core.errors import UserError


def axis(spec):
    return expand(Recipe(grid={"p": spec}), "family")[0]["p"]


def test_ranges_give_the_values_that_a_person_would_type():
    assert axis({"from": 0.02, "to": 0.41, "step": 0.01}) == [n / 100 for n in range(2, 42)]
    assert axis({"from": 0.01, "to": 100, "count": 5, "log": True}) == [0.01, 0.1, 1, 10, 100]
    assert repr(axis({"from": 1, "to": 9, "step": 4})) == "[1, 5, 9]"
    assert repr(axis([1, 1.0, 1, True])) == "[1, 1.0, True]"


@given(st.integers(1, 1000), st.integers(1, 1000), st.integers(2, 30), st.booleans())
def test_a_counted_range_rises_from_end_to_end(low, more, count, log):
    values = axis({"from": low / 8, "to": (low + more) / 8, "count": count, "log": log})
    assert (values[0], values[-1], len(values)) == (low / 8, (low + more) / 8, count)
    assert values == sorted(values)


@pytest.mark.parametrize(
    "spec",
    [
        {"from": 2, "to": 1, "step": 1},
        {"from": 0, "to": 1, "count": 3, "log": True},
        {"from": 0, "to": 1, "log": True},
        {"from": 0},
        {"from": 0, "to": 1, "step": 1e-12},
    ],
)
def test_a_bad_range_names_its_setting(spec):
    with pytest.raises(UserError, match=r"model\.family\.grid\.p"):
        axis(spec)


TRICKY = [
    "no",
    "Yes",
    "null",
    "~",
    "1e3",
    ".5",
    "1_0",
    "${x}",
    r"\${x}",
    "a: b",
    "#c",
    "true",
    "-1e3",
]


@pytest.mark.parametrize("name", [*TRICKY, "12:30", "größe", " padded ", "2020-01-01", ".inf"])
def test_a_columns_name_comes_back_from_conf_unchanged(tmp_path, name):
    written = {"target": name, "drop": [name], "columns": {name: "number"}}
    with editing(tmp_path / "config.yaml") as content:
        content["data"] = literal(written)
    assert compose_conf(tmp_path) == {"data": written}
