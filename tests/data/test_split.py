import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier

from cvledger.config.schema import CVConfig, DataConfig, SplitConfig
from cvledger.core.errors import UserError
from cvledger.data.identity.joining import connect
from cvledger.data.identity.keys import match_rows
from cvledger.data.splitting.folds import make_folds
from cvledger.data.splitting.sampling import hold_out
from cvledger.data.splitting.settings import check_settings
from cvledger.data.table import table_digest


@pytest.mark.parametrize("seed", [0, 1, 123])
def test_a_number_of_test_rows_is_exact_and_stratified(load, split, credit, seed):
    parts = split(load(credit), test_size=3954, seed=seed)
    assert (parts.method, len(parts.train), parts.train.y.sum()) == ("stable", 500, 141)
    assert not set(parts.train.unit) & set(parts.test.unit)


@given(st.lists(st.integers(2, 60), min_size=1, max_size=5), st.floats(0.05, 0.5))
def test_each_class_gets_its_share(sizes, share):
    strata = np.repeat(np.arange(len(sizes)), sizes)
    rows, count = np.arange(len(strata)), max(1, int(share * len(strata)))
    held = np.bincount(strata, hold_out(rows, strata, rows, count))
    assert held.sum() == count
    assert (np.abs(held - np.array(sizes) * count / len(rows)) < 1).all()


@pytest.mark.parametrize("few_values", [False, True])
def test_appending_rows_moves_few(load, split, credit, few_values):
    frame = credit[["Home", "Records", "y"]] if few_values else credit
    old, new = (set(split(load(part)).test.position) for part in (frame[:4000], frame[:4040]))
    assert len({row for row in old ^ new if row < 4000}) <= 40


def test_another_seed_gives_other_rows(load, split, credit):
    prepared = load(credit)
    first, second = (set(split(prepared, seed=seed).test.position) for seed in (0, 1))
    assert 0.15 < len(first & second) / len(first) < 0.25


@pytest.mark.parametrize("stratify", [None, True])
@pytest.mark.parametrize("size", [0.2, 0.33, 7])
def test_random_equals_train_test_split(load, split, credit, size, stratify):
    parts = split(load(credit), method="random", test_size=size, seed=5, stratify=stratify)
    labels = credit.y if stratify else None
    train, test = train_test_split(credit.index, test_size=size, random_state=5, stratify=labels)
    assert (parts.train.position.tolist(), parts.test.position.tolist()) == ([*train], [*test])


def test_no_test_rows(load, split, noise):
    parts = split(load(noise()), method="random", test_size=0)
    assert (parts.train.position.tolist(), len(parts.test)) == (list(range(200)), 0)
    assert len(split(load(noise()), test_size=0).train) == 200


@pytest.mark.parametrize("shape", ["numbers", "two numbers", "binary", "grouped"])
def test_copies_do_not_help_one_nearest_neighbour(load, split, noise, shape):
    frame = noise(300, {"two numbers": 2, "binary": 12}.get(shape, 6))
    if shape == "binary":
        frame = frame.assign(**(frame.drop(columns="y") > 0) * 1)
    frame = pd.concat([frame] * 3).assign(id=range(900))
    parts = split(load(frame, id="id", group="id" if shape == "grouped" else None))
    train, model = parts.train, KNeighborsClassifier(1)
    folds = make_folds(train, CVConfig()).splits
    assert cross_val_score(model, train.X, train.y, cv=folds).mean() < 0.62
    assert model.fit(train.X, train.y).score(parts.test.X, parts.test.y) < 0.68


@pytest.mark.parametrize(
    ("rows", "levels", "width", "copied"),
    [(300, 1000, 1, 300), (300, 2, 8, 300), (2000, 10, 4, 600)],
)
def test_copies_are_found_among_rows_that_may_be_equal_by_chance(load, rows, levels, width, copied):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, levels, (rows, width)))
    frame = frame.assign(y=random.integers(0, 2, rows))
    unit = load(pd.concat([frame, frame[:copied], frame[:copied]])).table.unit
    assert (unit[:copied] == unit[-copied:]).all()


def test_under_random_copies_are_counted_and_not_grouped(load, split, noise):
    parts = split(load(pd.concat([noise()] * 2)), method="random")
    crossing = parts.test.X.x0.isin(parts.train.X.x0).sum()
    assert f"copies of {crossing} test rows" in parts.notes[1]
    assert "copies" not in make_folds(parts.train, CVConfig()).description


@pytest.mark.parametrize(("levels", "width"), [(2, 3), (3, 5), (2, 12), (8, 3), (40, 1)])
@pytest.mark.parametrize("one_hot", [False, True])
def test_rows_equal_by_chance_are_not_copies(load, levels, width, one_hot):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, levels, (1000, width)))
    frame = pd.get_dummies(frame.astype(str)) if one_hot else frame
    assert len(set(load(frame.assign(y=random.integers(0, 2, 1000))).table.unit)) == 1000


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=60))
def test_linked_rows_get_one_number(pairs):
    ours, theirs = np.array(pairs).T
    _, expected = connected_components((ours[:, None] == ours) | (theirs[:, None] == theirs))
    assert pd.factorize(connect(ours, theirs))[0].tolist() == pd.factorize(expected)[0].tolist()


def test_no_group_crosses_the_split(load, split, monthly):
    parts = split(load(monthly, group="customer"))
    train, test = (set(monthly.customer[side.position]) for side in (parts.train, parts.test))
    assert (len(train), len(test), train & test) == (32, 8, set())


@pytest.mark.parametrize(
    ("settings", "last_train", "first_test"),
    [
        ({}, 10, 11),
        ({"cutoff": "2023-09-01"}, 8, 9),
        ({"cutoff": "2023-09", "gap": "30d"}, 8, 9),
        ({"cutoff": "2023-09-01", "gap": "31 days"}, 7, 9),
        ({"cutoff": "2023-09-01", "gap": "2 months"}, 6, 9),
    ],
)
def test_time_decides_even_with_groups(load, split, monthly, settings, last_train, first_test):
    parts = split(load(monthly, time="month", group="customer"), **settings)
    train, test = (monthly.month[side.position].dt.month for side in (parts.train, parts.test))
    assert (train.max(), test.min()) == (last_train, first_test)
    assert (len(train), len(test)) == (40 * last_train, 40 * (13 - first_test))
    assert train.is_monotonic_increasing
    assert set(parts.train.unit) == set(parts.test.unit)


@pytest.mark.parametrize("form", ["%Y%m", "%Y-%m", "%b %Y"])
def test_folds_of_monthly_rows_keep_the_splits_gap(load, split, monthly, form):
    frame = monthly.assign(month=monthly.month.dt.strftime(form))
    prepared = load(frame, id=["customer", "month"], time="month", group="customer")
    train = split(prepared, cutoff=pd.Timestamp("2023-11").strftime(form), gap="1 month").train
    month = monthly.month.dt.month.to_numpy()[train.position]
    assert month.max() == 9
    for gap, distance in ((None, 2), (0, 1)):
        splits = make_folds(train, CVConfig(gap=gap)).splits
        assert {month[held].min() - month[fit].max() for fit, held in splits} == {distance}


def test_an_appended_month_is_new_and_the_others_are_known(load, split, monthly):
    settings = {"id": ["customer", "month"], "time": "month", "group": "customer"}
    old, new = load(monthly[monthly.month < "2023-12"], **settings), load(monthly, **settings)
    known = match_rows(old.keys, new.keys)
    parts = split(new, cutoff="2023-12-01")
    assert (set(parts.train.position), len(parts.test)) == (set(known), 40)


def test_permuting_the_test_labels_changes_no_training_row(load, split, noise):
    frame = noise().assign(part=["train"] * 150 + ["test"] * 50)
    permuted = frame.assign(y=[*frame.y[:150], *frame.y[:149:-1]])
    first, second = (split(load(f), column="part").train for f in (frame, permuted))
    assert table_digest(first) == table_digest(second)


def test_time_may_be_a_number(load, split, noise):
    parts = split(load(noise().assign(t=range(200)), time="t"), cutoff=150, gap=10)
    assert (parts.train.time.max(), parts.test.time.min()) == (139, 150)


@pytest.mark.parametrize("drop", [[], ["part"]])
def test_a_column_gives_the_split_and_is_no_feature(load, split, noise, drop):
    frame = noise().assign(part=["train"] * 150 + ["Test"] * 50)
    parts = split(load(frame, drop=drop), column="PART")
    assert sorted(parts.test.position) == list(range(150, 200))
    assert "part" not in {*parts.train.X, *parts.train.schema.features}


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ({}, {"test_size": 480}, "fewer than 2"),
        ({"time": "month"}, {"cutoff": "2025-01-01"}, "runs from 2023-01-01 to 2023-12-01"),
        ({"time": "month"}, {"cutoff": "03/04/2023"}, "a date such as"),
        ({"time": "month"}, {"gap": "30"}, "a duration"),
        ({"time": "month"}, {"gap": "3 years"}, "Shorten split.gap"),
        ({}, {"column": "side", "test_value": "tset"}, "mean 'test'"),
        ({"group": "customer"}, {"column": "side"}, "40 groups"),
        ({"time": "month"}, {"column": "side"}, "rows later than"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(load, split, monthly, data, settings, message):
    prepared = load(monthly.assign(side=["train", "test"] * 240), **data)
    with pytest.raises(UserError, match=message):
        split(prepared, **settings)


@pytest.mark.parametrize(
    ("data", "split", "cv", "message"),
    [
        ({"time": "t"}, {"method": "stable"}, {}, "later than the test rows"),
        ({"group": "g"}, {"method": "random"}, {}, "both sides"),
        ({"time": "t"}, {}, {"scheme": "kfold"}, "later than the validation rows"),
        ({}, {"method": "time"}, {}, "data.time is not set"),
        ({}, {"cutoff": "2024-01-01"}, {}, "does nothing"),
        ({}, {}, {"scheme": "group_kfold"}, "data.group is not set"),
        ({}, {}, {"scheme": "kfold", "p": 2}, "does nothing"),
        ({}, {}, {"gap": "1d"}, "data.time is not set"),
        ({}, {}, {"scheme": "holdout", "validation_size": 1.5}, "validation_size"),
        ({"encoding": "utf-9"}, {}, {}, "data.encoding"),
    ],
)
def test_contradictions_are_refused_without_the_data(data, split, cv, message):
    with pytest.raises(UserError, match=message):
        check_settings(
            DataConfig(path="absent.csv", target="y", **data), SplitConfig(**split), CVConfig(**cv)
        )
