"""Ranges without a count: drawn at random by search.sample, or searched by Optuna."""

import random
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import table
from strategies.models import Column, run

from cvledger.config.grids import Range
from cvledger.core.errors import UserError
from cvledger.model.plan import plan_behind

FRAME = table(200, signal=3)
RANGES = {"noise": {"from": 0.01, "to": 100.0, "log": True}, "column": {"from": 0, "to": 2}}


def tried(tuned):
    return tuned.tuning.plan.values


@given(st.integers(1, 10**6) | st.floats(1e-9, 1e6), st.integers(0, 10**6), st.booleans())
def test_a_draw_lies_in_its_range(low, more, log):
    axis, generator = Range(low, low + more, log), random.Random(0)
    assert all(axis.draw(generator) in axis for _ in range(20))


def test_draws_are_even_on_the_range_s_scale():
    generator = random.Random(0)
    whole = [Range(1, 3).draw(generator) for _ in range(3000)]
    assert np.bincount(whole)[1:] == pytest.approx([1000] * 3, rel=0.1)
    logs = np.log10([Range(0.01, 100.0, log=True).draw(generator) for _ in range(3000)])
    assert np.histogram(logs, 4, (-2, 2))[0] == pytest.approx([750] * 4, rel=0.1)


def test_a_larger_sample_keeps_the_smaller_one_s_candidates(tuning_of):
    few, more = (tuning_of(FRAME, Column(), RANGES, sample=n).plan.values for n in (4, 9))
    assert (len(more), more[:4]) == (9, few)
    assert few != tuning_of(FRAME, Column(), RANGES, sample=4, seed=1).plan.values


@pytest.mark.parametrize("strategy", ["grid", "optuna"])
def test_no_candidate_is_drawn_twice(tuning_of, strategy):
    tuning = tuning_of(FRAME, Column(), {"column": RANGES["column"]}, sample=9, strategy=strategy)
    assert sorted(values["clf__column"] for values in tried(run(tuning))) == [0, 1, 2]


def test_optuna_learns_from_the_scores_and_repeats_itself(tuning_of):
    def search(**settings):
        return run(tuning_of(FRAME, Column(), RANGES, strategy="optuna", **settings))

    tuned = search(sample=30)
    scores = tuned.result.scores["roc_auc"]
    assert len(scores) == 30
    assert scores[20:].mean() > scores[:10].mean() + 0.1
    assert tried(search(sample=13)) == tried(tuned)[:13]
    assert tried(search(sample=3, seed=1)) != tried(tuned)[:3]
    sampler = {"_target_": "optuna.samplers.TPESampler", "n_startup_trials": 2}
    assert tried(search(sample=6, sampler=sampler)) != tried(tuned)[:6]


def test_optuna_searches_several_grids_past_failures_and_its_plan_is_found_again(tuning_of):
    grids = [{"column": [0, 9], "trap": [None, 99.0]}, {"noise": RANGES["noise"]}]
    tuning = tuning_of(FRAME, Column(), grids, strategy="optuna", sample=12)
    tuned = run(tuning)
    records, search = tuned.evaluation().candidates, tuning.config.search
    assert {bool(c.error) for c in records} == {True, False}
    assert all(bool(c.error) == (c.params.get("clf__column") == 9) for c in records)
    found = plan_behind(records, tuning.plan, search)
    assert [c.params for c in found.candidates] == [c.params for c in tuned.tuning.plan.candidates]
    narrowed = tuning_of(FRAME, Column(), grids[0], strategy="optuna", sample=12)
    with pytest.raises(UserError, match="settings have changed"):
        plan_behind(records, narrowed.plan, search)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "without `count` or `step`"),
        ({"strategy": "race"}, "without `count` or `step`"),
        ({"strategy": "optuna"}, "needs an end"),
        ({"strategy": "optuna", "sample": 2, "sampler": {"name": "tpe"}}, "no sampler"),
        ({"strategy": "optuna", "sample": 2, "select": "one_std_err"}, "are simpler"),
    ],
)
def test_what_cannot_be_searched_is_refused(tuning_of, settings, cause):
    with pytest.raises(UserError, match=cause):
        run(tuning_of(FRAME, Column(), RANGES, **settings))


def test_a_missing_optuna_names_the_extra(tuning_of, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(UserError, match=r"cvledger\[optuna\]"):
        run(tuning_of(FRAME, Column(), RANGES, strategy="optuna", sample=2))
