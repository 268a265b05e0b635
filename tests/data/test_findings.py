import numpy as np
import pandas as pd
import pytest

from cvledger.data.splitting.findings import find_leaks


def test_honest_tables_have_no_findings(load, credit, noise):
    assert find_leaks(load(credit).table) == []
    assert find_leaks(load(credit, "Price").table) == []
    assert find_leaks(load(noise(100, 500)).table) == []


@pytest.mark.parametrize("form", ["category", "threshold", "presence"])
@pytest.mark.parametrize("share", [0.5, 0.03])
def test_a_feature_that_gives_the_class_away(load, noise, form, share):
    frame = noise(1000)
    positive = frame.x0.rank(pct=True) <= share
    leak = {
        "category": np.where(positive, "closed", "open"),
        "threshold": frame.x0,
        "presence": frame.x1.where(positive),
    }[form]
    [note] = find_leaks(load(frame.assign(y=positive, x0=leak)).table)
    assert "away: 'x0'" in note.message


def test_a_feature_that_gives_a_quantity_away(load, noise):
    frame = noise()
    [note] = find_leaks(load(frame.assign(y=np.exp(frame.x3))).table)
    assert "away: 'x3'" in note.message


@pytest.mark.parametrize("form", [int, "p{}".format])
def test_an_undeclared_group(load, noise, form):
    ward = np.arange(400) % 40
    frame = noise(400).assign(ward=[*map(form, ward)])
    frame["y"] = np.random.default_rng(1).normal(size=40)[ward] + frame.x0 / 2
    [note] = find_leaks(load(frame).table)
    assert "'ward' looks like a group" in note.message
    assert find_leaks(load(frame, group="ward").table) == []


def test_in_a_panel_the_firm_is_the_group_and_not_the_year(load, noise):
    frame = noise().assign(firm=np.arange(200) // 20, year=1990 + np.arange(200) % 20)
    [note] = find_leaks(load(frame).table)
    assert "'firm' looks like a group" in note.message


def test_a_series_without_data_time_is_named(load, noise):
    frame = noise().assign(day=pd.date_range("2024", periods=200), y=np.arange(200) ** 0.5)
    [note] = find_leaks(load(frame).table)
    assert "'day'" in note.message and "data.time" in note.message
