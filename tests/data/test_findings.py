"""The split that the rows call for, and the leaks of a split that ignores it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvledger.core.errors import UserError
from cvledger.data.splitting.findings import choose_split, find_leaks, find_warnings
from cvledger.data.splitting.likeness import likeness


@pytest.fixture(scope="module")
def judge(load, split):
    """Return the settings that `init` would choose, and the leaks without them."""

    def judge(frame, target="y", **given):
        prepared = load(frame, target, **given)
        options = [] if {"time", "group"} & set(given) else choose_split(prepared.table)
        chosen = {choice.setting: choice.value for option in options[:1] for choice in option}
        leaks = [(leak.kind, leak.name) for leak in find_leaks(split(prepared).train)]
        if chosen:  # What init chooses leaves no leak.
            assert (
                find_leaks(split(load(frame, target, calendar=True, **given, **chosen)).train) == []
            )
        return chosen, leaks

    return judge


@pytest.fixture
def random():
    return np.random.default_rng(1)


NOTHING = ({}, [])


@given(st.integers(0, 999), st.integers(2, 30), st.integers(4, 9))
def test_likeness_is_the_textbook_intraclass_correlation(seed, count, size):
    random = np.random.default_rng(seed)
    y = random.normal(size=(count, size)) + random.normal(size=(count, 1))
    between, within = size * y.mean(axis=1).var(ddof=1), y.var(axis=1, ddof=1).mean()
    found = likeness(np.repeat(np.arange(count), size), y.reshape(1, -1))
    assert found.share == pytest.approx((between - within) / (between + (size - 1) * within))


def test_sound_tables_raise_no_alarm(judge, credit, noise):
    assert judge(credit) == judge(credit, "Price") == judge(noise(100, 500)) == NOTHING


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([60, 400, 1500]), st.sampled_from([0.04, 0.5, None]))
def test_dates_and_ids_without_a_dependence_change_nothing(judge, noise, seed, rows, share):
    random = np.random.default_rng(seed)
    frame = noise(rows, 3, seed).assign(
        date=pd.Timestamp("2023") + pd.to_timedelta(random.integers(0, 300, rows), "D"),
        user_id=random.integers(0, rows // 4, rows),
        y=random.normal(size=rows) if share is None else np.arange(rows) < max(3, share * rows),
    )
    assert judge(frame) == NOTHING


@pytest.mark.parametrize("seed", range(8))
def test_an_easy_problem_with_an_idle_date(judge, noise, seed):
    random = np.random.default_rng(seed)
    kind = random.integers(0, 12, 600)
    frame = noise(600, 2).assign(
        kind=[f"k{n}" for n in kind], day=pd.date_range("2023", periods=600)
    )
    assert judge(frame.assign(y=np.where(kind == 0, random.random(600) < 0.5, kind > 5))) == NOTHING


def test_a_weekday_and_an_hour_are_no_time(judge, noise, random):
    frame = noise(900).assign(day=random.integers(1, 8, 900), hour=random.integers(0, 24, 900))
    assert judge(frame.assign(y=np.sin(frame.hour / 4) + frame.x0)) == NOTHING


def test_copies_do_not_pass_for_a_dependence(judge, noise):
    frame = noise(300).assign(
        date=pd.date_range("2023", periods=300), title=[f"t{n}" for n in range(300)]
    )
    assert judge(pd.concat([frame] * 3)) == NOTHING


@pytest.mark.parametrize("levels", [4, 12, 25, 50])
@pytest.mark.parametrize("form", [int, "city {}".format])
def test_a_category_with_a_real_effect_stays_a_feature(judge, noise, random, levels, form):
    city = random.integers(0, levels, 1500)
    frame = noise(1500).assign(city=[*map(form, city)])
    assert judge(frame.assign(y=2 * random.normal(size=levels)[city] + frame.x0)) == NOTHING


@pytest.mark.parametrize("name", ["age", "patient_age", "year", "year_built", "time"])
def test_a_quantity_in_whole_numbers_is_no_group_and_no_time(judge, noise, random, name):
    values = random.integers(0, 70, 400) + 1950 * ("year" in name)
    frame = noise(400).assign(**{name: values})
    assert judge(frame.assign(y=values / 10 + frame.x0)) == NOTHING


def test_a_date_of_birth_is_no_time(judge, noise):
    frame = noise().assign(birth_date=pd.date_range("1950", periods=200, freq="90D"))
    assert judge(frame.assign(y=np.arange(200) / 50 + frame.x0)) == NOTHING


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("when", pd.date_range("2022", periods=600)),
        ("stamp", pd.date_range("2022", periods=600).strftime("%Y%m%d").astype(int)),
        ("ts", 1_700_000_000 + 977 * np.arange(600)),
        ("date", pd.date_range("1980", periods=600).strftime("%y%m%d").astype(int)),
        ("day", np.arange(600)),
        ("order_day", np.arange(600) // 3),
        ("elapsed_seconds", 5 * np.arange(600)),
        ("at", pd.date_range("2022", periods=600, freq="437min").strftime("%Y%m%d%H%M%S")),
        ("at", pd.date_range("2022", periods=600, freq="437min").strftime("%Y%m%d_%H%M%S")),
        ("Zeit", 1950 + np.arange(600) / 12),
    ],
)
def test_a_drifting_series_is_split_by_time(judge, noise, random, name, values, task):
    level = random.normal(size=600).cumsum() + random.normal(size=600)
    frame = noise(600).assign(y=level if task == "regression" else level > np.median(level))
    frame = frame.assign(**{name: values}).sample(frac=1, random_state=0)
    assert judge(frame) == ({"time": name}, [("time", name)])


def test_dropping_the_date_does_not_hide_the_drift(judge, noise, random):
    frame = noise().assign(day=pd.date_range("2024", periods=200))
    frame["y"] = random.normal(size=200).cumsum()
    assert judge(frame, drop=["day"]) == ({"time": "day"}, [("time", "day")])


@pytest.fixture
def walk(noise, random):
    days = pd.date_range("2024", periods=400)
    return noise(400).assign(day=days, y=random.normal(size=400).cumsum())


@pytest.mark.parametrize("gap", ["", "unknown"])
def test_a_few_rows_without_a_time_are_set_aside(judge, load, walk, gap):
    frame = walk.assign(day=walk.day.astype(str).mask(walk.index % 40 == 7, gap))
    assert judge(frame) == ({"time": "day"}, [("time", "day")])
    prepared, kept = load(frame, time="day"), frame[frame.day != gap]
    assert prepared.table.labels.to_dict() == pytest.approx(kept.y.to_dict())
    assert prepared.table.X.x0.tolist() == kept.x0.tolist()
    assert "Set aside 10 rows without a time in 'day' (the first is row 8)." in prepared.notes


def test_rows_without_a_time_leave_the_rest_in_their_own_files(load, split, walk, tmp_path):
    walk.loc[[5, 350], "day"] = None
    walk[300:].to_csv(tmp_path / "test.csv", index=False)
    parts = split(load(walk[:300], time="day", test_path=tmp_path / "test.csv"))
    assert parts.test.y.tolist() == pytest.approx(walk.y[300:].drop(350).tolist())


def test_a_time_with_many_gaps_is_a_leak_and_is_refused(load, walk):
    walk.loc[::6, "day"] = None
    [leak] = find_leaks(load(walk).table)
    assert "Set data.time to 'day', and fill in or remove" in leak.message
    with pytest.raises(UserError, match="Every row needs a date"):
        load(walk, time="day")


def test_a_split_by_group_does_not_excuse_a_drift(judge, walk, random):
    frame = walk.assign(shop=random.integers(0, 30, 400))
    assert judge(frame, group="shop") == ({}, [("time", "day")])
    assert judge(frame, group="shop", time="day") == NOTHING
    assert judge(frame.assign(y=frame.shop + frame.x0), group="shop") == NOTHING


def test_a_few_rows_without_a_group_are_groups_of_their_own(judge, load, noise, random):
    who = pd.Series(np.arange(400) % 80)
    frame = noise(400).assign(patient=who.mask(who.index < 12), y=random.integers(0, 2, 80)[who])
    assert judge(frame) == ({"group": "patient"}, [("group", "patient")])
    assert len(set(load(frame, group="patient").table.unit)) == 80 + 12


@pytest.mark.parametrize(
    ("name", "form"),
    [("mrn", lambda n: 100_000 + n * 7919 % 90_001), ("full_name", "Anna Maria Berg {}".format)],
)
def test_record_numbers_and_full_names_are_groups(judge, noise, random, name, form):
    who = np.repeat(np.arange(300), 1 + random.poisson(1, 300))
    frame = noise(len(who)).assign(y=random.integers(0, 2, 300)[who], **{name: [*map(form, who)]})
    assert judge(frame) == ({"group": name}, [("group", name)])


def test_a_dropped_amount_is_no_time(judge, noise, random):
    salary = random.integers(25_000, 59_000, 200)
    frame = noise().assign(salary_at_hire_date=salary, y=salary / 5_000 + random.normal(size=200))
    assert judge(frame, drop=["salary_at_hire_date"]) == NOTHING


@pytest.mark.parametrize(
    "names",
    [
        ["year", "month", "day", "hour"],
        ["Yr", "Mo", "DayOfMonth", "Hr"],
        ["Jahr", "Monat", "Tag", "Stunde"],
    ],
)
def test_a_date_that_is_spread_over_columns(judge, random, names):
    at = pd.date_range("2023", periods=365 * 24, freq="h")
    frame = pd.DataFrame(dict(zip(names, [at.year, at.month, at.day, at.hour], strict=True)))
    frame["x"] = random.normal(size=len(at))
    frame["y"] = random.normal(size=365).repeat(24) + 0.3 * random.normal(size=len(at))
    assert judge(frame) == ({"time": names}, [("time", names[0])])


def test_series_that_hide_each_other_s_drift(judge, noise, random):
    walks = random.normal(size=(4, 200)).cumsum(axis=1) + 100 * np.arange(4)[:, None]
    days = np.tile(pd.date_range("2024", periods=200), 4)
    frame = noise(800).assign(day=days, shop=np.repeat(list("abcd"), 200), y=walks.ravel())
    assert judge(frame) == ({"time": "day"}, [("time", "day")])


@pytest.mark.parametrize("name", ["patient_id", "patient", "k"])
@pytest.mark.parametrize("form", [int, "P{:03}".format])
@pytest.mark.parametrize(("count", "size"), [(150, 3), (60, 8), (24, 40)])
def test_patients_with_one_label_each_are_a_group(judge, noise, random, name, form, count, size):
    who = np.repeat(np.arange(count), random.integers(size - 2, size + 3, count))
    frame = noise(len(who)).assign(y=random.integers(0, 2, count)[who], **{name: [*map(form, who)]})
    assert judge(frame) == ({"group": name}, [("group", name)])


@pytest.mark.parametrize("form", [int, "w{}".format])
def test_a_group_with_a_level_of_its_own(judge, noise, random, form):
    ward = np.arange(400) % 40
    frame = noise(400).assign(ward=[*map(form, ward)])
    frame["y"] = random.normal(size=40)[ward] + frame.x0
    assert judge(frame) == ({"group": "ward"}, [("group", "ward")])
    assert judge(frame, group="ward") == NOTHING


def test_a_few_speakers_with_many_rows_show_in_their_features(judge, noise, random):
    who = np.repeat(np.arange(20), 60)
    frame = noise(1200).assign(voice=[f"v{n}" for n in who])
    frame.iloc[:, :6] += 2 * random.normal(size=(20, 6))[who]
    frame["y"] = random.normal(size=20)[who] + random.normal(size=1200)
    assert judge(frame) == ({"group": "voice"}, [("group", "voice")])


def test_visits_that_pass_for_copies_are_still_a_group(judge, noise):
    frame = noise(100).assign(patient_id=np.arange(100))
    visits = pd.concat([frame.assign(visit=visit) for visit in range(4)])
    assert judge(visits, copies="all")[0] == {"group": "patient_id"}


def test_subjects_who_each_do_everything_in_their_own_way(judge, noise, random):
    who, activity = np.arange(1200) % 20, np.arange(1200) // 400
    frame = noise(1200).assign(subject=who, y=np.array(["walk", "sit", "stand"])[activity])
    frame.iloc[:, :6] += random.normal(size=(3, 6))[activity]
    assert judge(frame) == NOTHING
    frame.iloc[:, :6] += 2 * random.normal(size=(20, 3, 6))[who, activity]
    assert judge(frame) == ({"group": "subject"}, [("group", "subject")])


def test_visits_close_in_time_are_a_group_and_not_a_drift(judge, noise, random):
    who = np.repeat(np.arange(100), 5)
    days = pd.to_timedelta(random.integers(0, 900, 100)[who] + np.arange(500) % 5, "D")
    frame = noise(500).assign(patient_id=who, date=pd.Timestamp("2022") + days)
    frame["y"] = random.normal(size=100)[who] + frame.x0 / 2
    assert judge(frame) == ({"group": "patient_id"}, [("group", "patient_id")])


def test_a_panel_that_drifts_is_split_by_time_and_names_its_group(judge, monthly, random):
    y = random.normal(size=40)[monthly.customer] + monthly.month.dt.month / 4 + monthly.spend
    chosen, leaks = judge(monthly.assign(y=y).rename(columns={"customer": "customer_id"}))
    assert (chosen, leaks) == ({"time": "month", "group": "customer_id"}, [("time", "month")])


def test_a_label_that_recurs_across_a_split_by_time(judge, monthly, random):
    frame = monthly.assign(y=random.integers(0, 2, 40)[monthly.customer])
    assert judge(frame)[0] == {"group": "customer"}
    assert judge(frame, time="month") == ({}, [("group", "customer")])


def test_the_numbering_of_a_sorted_file_is_no_feature(judge, load, noise):
    frame = noise(34).assign(No=np.arange(1, 35), y=["a"] * 17 + ["b"] * 12 + ["a"] + ["b"] * 4)
    assert "No" not in load(frame).table.X
    assert judge(frame) == NOTHING
    assert judge(frame, columns={"No": "number"}) == ({}, [("feature", "No")])


@pytest.mark.parametrize("form", ["category", "threshold", "presence"])
@pytest.mark.parametrize("share", [0.5, 0.03])
def test_a_feature_that_gives_the_class_away(judge, noise, form, share):
    frame = noise(1000)
    positive = frame.x0.rank(pct=True) <= share
    leak = {
        "category": np.where(positive, "closed", "open"),
        "threshold": frame.x0,
        "presence": frame.x1.where(positive),
    }[form]
    assert judge(frame.assign(y=positive, x0=leak)) == ({}, [("feature", "x0")])


@pytest.mark.parametrize(
    "form",
    [np.log, np.negative, lambda y: np.log(y).round(1), lambda y: y.where(y.index % 3 > 0)],
)
def test_a_feature_that_gives_a_quantity_away(judge, noise, form):
    frame = noise().assign(y=lambda f: np.exp(f.x3))
    frame["x3"] = form(frame.y)
    assert judge(frame) == ({}, [("feature", "x3")])
    assert judge(frame, drop=["x3"]) == NOTHING


def test_yesterday_s_value_is_a_fair_feature_and_today_s_is_not(judge, load, random):
    y = pd.Series(100 + (0.3 + random.normal(size=500)).cumsum())
    frame = pd.DataFrame({"day": pd.date_range("2023", periods=500), "last": y.shift(), "y": y})
    assert judge(frame, time="day") == NOTHING
    assert judge(frame.assign(log=np.log(y)), time="day") == ({}, [("feature", "log")])
    leaks = find_leaks(load(frame.assign(log=np.log(y))).table)
    assert [(leak.kind, leak.name) for leak in leaks] == [("time", "day"), ("feature", "log")]


def test_an_easy_problem_is_no_leak(judge, load, noise, random):
    from sklearn.datasets import load_iris, load_wine

    for loader in (load_iris, load_wine):
        assert judge(loader(as_frame=True).frame, "target") == NOTHING
    # As with mushrooms: eight smells fix the class, and the lack of one all but does.
    smell = random.choice(9, 4000, p=[0.44] + [0.07] * 8)
    poisonous = np.where(smell == 0, random.random(4000) < 0.025, smell > 1)
    frame = noise(4000).assign(smell=[f"smell {n}" for n in smell], y=poisonous)
    assert judge(frame) == NOTHING
    assert "'smell'" in find_warnings(load(frame).table)[0]
