"""The default preprocessing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from cvledger.data.reading.conform import conform
from cvledger.model.features import FillNumbers, table_features


@given(st.integers(0, 99), st.sampled_from([2, 30, 11_000]), st.booleans())
def test_numbers_are_filled_and_scaled_as_scikit_learn_does(seed, rows, scale):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(5, 3, (2 * rows, 5)) * [1, 1e9, 1e-9, 0, 1] + [0, 0, 0, 0.1, 0])
    X = X.mask(random.random(X.shape) < [0, 0.1, 0.5, 0, 1])
    fill = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    plain = make_pipeline(fill, StandardScaler() if scale else None)
    ours, theirs = (step.fit(X[:rows]).transform(X[rows:]) for step in (FillNumbers(scale), plain))
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)


@pytest.fixture(scope="module")
def mixed(load, noise):
    random = np.random.default_rng(0)
    frame = noise(600, 1).assign(
        day=pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, 600), "D"),
        town=[f"t{i}" for i in random.integers(0, 300, 600)],
        note=[" ".join(random.choice(["late", "fine", "box", "cat"], 9)) for _ in range(600)],
    )
    frame["y"] = frame.day.dt.day_of_week >= 5
    frame.loc[::50, ["x0", "day", "town", "note"]] = None
    return load(frame).table


@pytest.mark.parametrize("settings", [{}, {"categories": "ordinal", "dense": True, "scale": False}])
def test_every_kind_becomes_finite_named_numbers(mixed, settings):
    features = table_features(mixed.schema.features, **settings).fit(mixed.X[:300])
    result = features.transform(mixed.X[300:].assign(town="never seen"))
    assert np.isfinite(result.sum())
    assert result.shape == (300, len(features.get_feature_names_out()))


def test_a_linear_model_finds_the_weekend(mixed):
    model = make_pipeline(table_features(mixed.schema.features), LogisticRegression())
    assert model.fit(mixed.X[:400], mixed.y[:400]).score(mixed.X[400:], mixed.y[400:]) > 0.95


def test_dates_far_from_today(load):
    table = load("until,y\n9999-12-31,a\n1500-01-01,b\n0000-00-00,b\n").table
    days = table_features(table.schema.features, scale=False).fit_transform(table.X)[:2, 0]
    assert days.tolist() == [2_932_896, -171_664]


def test_a_fold_in_which_every_column_is_empty(mixed):
    features = table_features(mixed.schema.features).fit(mixed.X[::50])
    assert np.isfinite(features.transform(mixed.X).sum())


@pytest.fixture(scope="module")
def ridership():
    """Three years of days, with quiet weekends, a summer peak, and noise of 1."""
    random = np.random.default_rng(0)
    day = pd.Series(pd.date_range("2021-01-01", periods=1096))
    season = -2 * np.cos(2 * np.pi * day.dt.day_of_year / 365)
    y = 15 - 6 * (day.dt.day_of_week >= 5) + season + random.normal(size=len(day))
    parts = {"year": day.dt.year, "month": day.dt.month_name(), "day": day.dt.day}
    return pd.DataFrame({"date": day, **parts, "wind": random.normal(size=len(day)), "y": y})


def ridge_for(table, *first):
    schema = table.schema
    features = table_features(schema.features, time=schema.time_units, is_first=not first)
    return make_pipeline(*first, features, Ridge())


@pytest.mark.parametrize("time", [["date"], ["year", "month", "day"]])
@pytest.mark.parametrize("first", [[], [FunctionTransformer()]])
def test_weekday_and_season_of_the_time_are_features(load, split, ridership, time, first):
    sides = split(load(ridership[[*time, "wind", "y"]], time=time, calendar=True))
    model = ridge_for(sides.train, *first).fit(sides.train.X, sides.train.y)
    assert np.sqrt(np.mean((model.predict(sides.test.X) - sides.test.y) ** 2)) < 1.15
    new = ridership.drop(columns="y").astype(str).iloc[sides.test.position]
    np.testing.assert_allclose(
        model.predict(conform(new, sides.train.schema)), model.predict(sides.test.X)
    )


@pytest.mark.parametrize(("days", "least_error"), [(200, 90), (1096, 450)])
def test_the_trend_of_the_time_is_no_feature(load, split, ridership, days, least_error):
    frame = ridership[["date", "wind"]].assign(y=np.arange(1096))[:days]
    sides = split(load(frame, time="date", calendar=True))
    model = ridge_for(sides.train).fit(sides.train.X, sides.train.y)
    assert np.mean(sides.test.y - model.predict(sides.test.X)) > least_error


def test_the_hour_of_the_time_is_a_feature(load, split):
    at = pd.Series(pd.date_range("2024-03-01", periods=480, freq="h"))
    frame = pd.DataFrame({"at": at, "y": np.exp(np.cos((at.dt.hour - 8) * np.pi / 6))})
    sides = split(load(frame, time="at", calendar=True, task="regression"))
    model = ridge_for(sides.train).fit(sides.train.X, sides.train.y)
    assert model.score(sides.test.X, sides.test.y) > 0.99


@pytest.mark.parametrize("settings", [{}, {"calendar": True, "drop": ["date"]}])
def test_without_the_calendar_the_time_is_no_feature(load, ridership, settings):
    table = load(ridership[["date", "wind", "y"]], time="date", **settings).table
    assert list(table.X) == ["wind"]
    assert len(ridge_for(table)[0].fit(table.X).get_feature_names_out()) == 1


def test_the_calendar_names_its_columns(load, ridership):
    table = load(ridership[["date", "y"]], time="date", calendar=True).table
    features = ridge_for(table)[0].set_output(transform="pandas").fit_transform(table.X)
    assert features.calendar__week_day_6.eq(table.X.date.dt.day_of_week == 6).all()
    assert not features.filter(like="calendar__day_").any(axis=None)
