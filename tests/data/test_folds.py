import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection as reference

from cvledger.config.schema import CVConfig
from cvledger.core.errors import UserError
from cvledger.data.splitting.folds import make_folds
from cvledger.data.splitting.sampling import deal


def folds(table, scheme="auto", **settings):
    return make_folds(table, CVConfig(scheme=scheme, **settings))


def lists(splits):
    return [(train.tolist(), validation.tolist()) for train, validation in splits]


@pytest.mark.parametrize(
    ("scheme", "settings", "splitter"),
    [
        ("kfold", {"seed": 3}, reference.KFold(5, shuffle=True, random_state=3)),
        ("stratified_kfold", {"n_splits": 4, "shuffle": False}, reference.StratifiedKFold(4)),
        ("repeated_kfold", {}, reference.RepeatedStratifiedKFold(n_repeats=3, random_state=0)),
        ("leave_one_out", {}, reference.LeaveOneOut()),
        ("leave_p_out", {"p": 2}, reference.LeavePOut(2)),
    ],
)
def test_plain_folds_are_scikit_learns(load, noise, scheme, settings, splitter):
    table = load(noise(30)).table
    assert lists(folds(table, scheme, **settings).splits) == lists(splitter.split(table.X, table.y))


@pytest.mark.parametrize(("rows", "fits"), [(100, 15), (2000, 10), (5000, 5), (100_001, 3)])
def test_auto_fits_the_size_and_says_so(load, noise, rows, fits):
    made = folds(load(noise(rows, 2)).table)
    assert len(made.splits) == fits
    assert made.description in made.notes[0]
    assert "stratified" in made.description


def test_a_class_with_fewer_rows_than_folds(load, noise):
    table = load(noise(50).assign(y=[1] * 3 + [0] * 47)).table
    assert all(table.y[validation].sum() == 1 for _, validation in folds(table).splits)
    assert "lack the label '1'" in folds(table, "stratified_kfold").notes[0]
    with pytest.raises(UserError, match="'1' has 1 training row"):
        folds(table.take(slice(2, None)))


def test_98_1_1(load, split, noise):
    parts = split(load(noise(1000)), test_size=0.01)
    [(train, validation)] = folds(parts.train, "holdout", validation_size=0.01).splits
    assert (len(train), len(validation), len(parts.test)) == (980, 10, 10)


def test_too_many_folds_are_refused_with_count_and_limit(load, noise):
    with pytest.raises(UserError, match="1,313,400 folds, and the limit is 20,000"):
        folds(load(noise()).table, "leave_p_out", p=3)


def test_leave_one_out_takes_linear_space(load, noise):
    splits = folds(load(noise(5000, 2)).table, "leave_one_out").splits
    assert len(pickle.dumps(splits)) < 100 * 5000
    assert len(splits[17][0]) == 4999


@given(st.lists(st.integers(1, 40), min_size=2, max_size=12), st.integers(0, 99), st.data())
def test_units_stay_whole_and_no_fold_is_empty(sizes, seed, data):
    random = np.random.default_rng(seed)
    unit = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    count = data.draw(st.sampled_from([2, len(sizes)]))
    fold = deal(unit, random.integers(0, 3, len(unit)), count, random)
    assert set(fold) == set(range(count))
    assert len(set(zip(unit, fold, strict=True))) == len(sizes)


@pytest.mark.parametrize(
    "scheme", ["auto", "holdout", "kfold", "repeated_kfold", "group_kfold", "leave_one_out"]
)
def test_no_scheme_parts_a_group(load, monthly, scheme):
    table = load(monthly[:60], group="customer").table
    for train, validation in folds(table, scheme).splits:
        assert len(validation) == 12
        assert not set(monthly.customer[train]) & set(monthly.customer[validation])


@pytest.mark.parametrize("scheme", ["auto", "time_series", "holdout"])
@pytest.mark.parametrize(("gap", "days"), [(None, 0), ("45d", 45)])
def test_nothing_trains_on_its_future(load, monthly, scheme, gap, days):
    splits = folds(load(monthly, time="month", group="customer").table, scheme, gap=gap).splits
    for train, validation in splits:
        distance = (monthly.month[validation].min() - monthly.month[train].max()).days
        assert days < distance <= days + 31
    validated = np.concatenate([validation for _, validation in splits])
    assert len(set(validated)) == len(validated) >= 80


def test_the_digest_follows_the_folds(load, noise):
    table = load(noise()).table
    assert folds(table).digest == folds(table, "repeated_kfold").digest
    assert folds(table).digest != folds(table, seed=1).digest


def test_impossible_folds_are_refused(load, monthly):
    with pytest.raises(UserError, match="only 40 groups"):
        folds(load(monthly, group="customer").table, "group_kfold", n_splits=41)
    with pytest.raises(UserError, match="only 12 different times"):
        folds(load(monthly, time="month").table, "time_series", n_splits=12)
    with pytest.raises(UserError, match="no classes"):
        folds(load(monthly, "spend").table, "stratified_kfold")
