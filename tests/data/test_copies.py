"""Copies stay on one side and in one fold, and rows that are equal by chance are left alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

from cvledger.config.schema import CVConfig
from cvledger.data.splitting.findings import find_leaks
from cvledger.data.splitting.folds import make_folds
from cvledger.data.table import read_table, write_table


def few_values(rows=3000, levels=10, width=4, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(0, levels, (rows, width))).add_prefix("x")
    return frame.assign(y=random.integers(0, 2, rows))


def exported_twice(frame):
    again = frame[: len(frame) // 2].assign(exported="2024-06-30")
    return pd.concat([frame.assign(exported="2024-01-31"), again])


def aucs(parts):
    """Return the validation and test AUC of a model that recalls its training rows."""
    train, test = parts.train, parts.test
    X, X_test = (side.X.select_dtypes("number") for side in (train, test))
    model, folds = ExtraTreesClassifier(20, random_state=0), CVConfig(scheme="kfold", n_splits=3)
    scores = cross_val_score(
        model, X, train.y, cv=make_folds(train, folds).splits, scoring="roc_auc"
    )
    return scores.mean(), roc_auc_score(test.y, model.fit(X, train.y).predict_proba(X_test)[:, 1])


def kinds_of_leak(parts):
    return [leak.kind for leak in find_leaks(parts.train)]


@pytest.mark.parametrize("case", ["tripled", "exported twice", "few values exported twice"])
def test_noise_with_copies_scores_as_noise(load, split, noise, case):
    frame = {
        "tripled": pd.concat([few_values(), few_values()[:600], few_values()[:600]]),
        "exported twice": exported_twice(noise(700)),
        "few values exported twice": exported_twice(few_values()),
    }[case]
    together, apart = (split(load(frame, copies=which)) for which in ("all", "obvious"))
    assert aucs(together) == pytest.approx((0.5, 0.5), abs=0.07)
    assert kinds_of_leak(together) == []
    assert min(aucs(apart)) > 0.6
    (leak,) = find_leaks(apart.train)
    assert (leak.kind, "Set data.copies to all" in leak.message) == ("copies", True)
    assert "copies" not in kinds_of_leak(split(load(frame, copies="all"), method="random"))


@pytest.mark.parametrize(
    ("rows", "levels", "width", "copied"),
    [(5000, 6, 5, 1500), (4000, 10, 4, 400), (600, 6, 4, 180)],
)
def test_copies_among_many_rows_that_are_equal_by_chance(load, rows, levels, width, copied):
    frame = few_values(rows, levels, width, seed=3)
    unit = load(pd.concat([frame, frame[:copied]]), copies="all").table.unit
    assert (unit[:copied] == unit[rows:]).all()


def one_cell(frame):
    cells = frame.filter(like="x").filter(regex=r"^x\d")
    changed = np.arange(len(frame))[:, None] % cells.shape[1] == np.arange(cells.shape[1])
    return frame.assign(**cells.mask(changed, cells + 1.234567))


CHANGES = {
    "a number of its own": lambda f: f.assign(receipt=f.receipt * 1.37),
    "two decimals": lambda f: f.round(2),
    "one decimal": lambda f: f.round(1),
    "three digits": lambda f: f.map(lambda x: float(f"{x:.3g}") if type(x) is float else x),
    "a little noise": lambda f: f.assign(
        **f.filter(regex=r"^x\d|receipt").add(np.random.default_rng(2).normal(0, 0.005, (200, 7)))
    ),
    "one cell": one_cell,
    "one empty cell": lambda f: f.assign(x2=np.nan),
    "a date and a cell": lambda f: one_cell(f).assign(exported="2024-06-30"),
    "a date and a rounding": lambda f: f.round(2).assign(exported="2024-06-30"),
}


@pytest.mark.parametrize("task", ["classes", "regression"])
@pytest.mark.parametrize("change", CHANGES)
def test_near_copies_join_their_originals(load, noise, change, task):
    random = np.random.default_rng(1)
    frame = noise(600).assign(exported="2024-01-31", receipt=random.normal(size=600))
    frame = frame.assign(y=random.normal(50, 20, 600)) if task == "regression" else frame
    unit = load(pd.concat([frame, CHANGES[change](frame[:200])]), copies="all").table.unit
    assert (unit[:200] == unit[600:]).mean() >= 0.97
    assert len(set(unit[:600])) >= 597


@pytest.mark.parametrize("change", [str.upper, lambda t: t.replace(" ", "  "), lambda t: t + "!"])
def test_a_text_is_a_copy_whatever_its_case_and_spacing(load, change):
    random = np.random.default_rng(0)
    texts = [" ".join(f"word{i}" for i in random.integers(0, 99, 12)) for _ in range(200)]
    frame = pd.DataFrame({"text": texts, "y": random.integers(0, 2, 200)})
    frame = pd.concat([frame, frame[:30].assign(text=frame.text[:30].map(change))])
    frame = frame.assign(likes=random.integers(0, 99, 230), views=random.integers(0, 999, 230))
    unit = load(frame, copies="all").table.unit
    assert (unit[:30].tolist(), len(set(unit))) == (unit[200:].tolist(), 200)


def test_only_the_sets_that_chance_does_not_explain_are_joined(load):
    frame = few_values()
    unit = load(pd.concat([frame, *[frame[:30]] * 7]), copies="all").table.unit
    assert (unit[:30] == unit[-30:]).all()
    assert len(set(unit)) > 2970  # Some 400 rows equal another by chance.


@pytest.mark.parametrize("target", ["noise", "smooth", "each cell its own"])
@pytest.mark.parametrize(("levels", "width"), [(2, 3), (3, 5), (2, 12), (10, 4), (300, 1)])
def test_rows_that_are_equal_by_chance_stay_single(load, levels, width, target):
    frame = few_values(1500, levels, width)
    cells = frame.drop(columns="y")
    if target == "smooth":
        frame["y"] = cells.sum(axis=1) > cells.sum(axis=1).median()
    elif target == "each cell its own":
        frame["y"] = pd.util.hash_pandas_object(cells, index=False) % 7 > 2
    assert len(set(load(frame, copies="all").table.unit)) == 1500


def test_a_factorial_design_has_no_copies(load):
    frame = pd.MultiIndex.from_product([range(3), range(8), range(8), range(4)]).to_frame(False)
    frame = frame.assign(y=(frame[1] * 5 + frame[2] * frame[3]) % 2)
    assert len(set(load(frame, copies="all").table.unit)) == len(frame)


def test_rows_of_different_times_are_no_copies(load, noise):
    assert len(set(load(exported_twice(noise()), time="exported", copies="all").table.unit)) == 300


def test_the_order_of_rows_and_columns_changes_no_copy(load, noise):
    frame = pd.concat([noise(), one_cell(noise()[:50]), noise()[50:99].round(1)], ignore_index=True)
    mixed = frame.sample(frac=1, random_state=0).iloc[:, ::-1]
    first, second = (load(each, copies="all").table.unit for each in (frame, mixed))
    assert first[mixed.index].tolist() == second.tolist()


def test_a_given_split_with_copies_on_both_sides_is_a_leak(load, split, noise):
    frame = pd.concat([noise().assign(part="train"), noise()[:40].round(2).assign(part="test")])
    (leak,) = find_leaks(split(load(frame, copies="all"), column="part").train)
    assert "copies of 100% of the test rows" in leak.message


@pytest.fixture
def sides(load, split, tmp_path_factory):
    """Return a function that splits one version of a table after another."""

    def project(test_size=0.2, **data):
        folder = tmp_path_factory.mktemp("memory")

        def is_test(frame):
            prepared = load(frame, memory=folder, **data)
            write_table(folder / "table", prepared.table)
            stored = replace(prepared, table=read_table(folder / "table"))
            test = split(stored, test_size=test_size).test
            return pd.Series(np.isin(np.arange(len(frame)), test.position), frame.index)

        return is_test

    return project


@pytest.mark.parametrize("which", ["obvious", "all"])
@pytest.mark.parametrize("case", ["plain", "ids", "groups", "few values", "count", "time"])
def test_appended_copies_move_no_row_and_join_their_originals(sides, noise, case, which):
    frame = few_values() if case == "few values" else noise(300)
    frame = frame.assign(shop=frame.index % 30) if case == "groups" else frame
    options = {"ids": {"id": "id"}, "groups": {"group": "shop"}, "count": {"test_size": 50}}
    frame = frame.assign(day=frame.index) if case == "time" else frame
    options["time"] = {"time": "day"}
    is_test, n = sides(copies=which, **options.get(case, {})), len(frame)
    longer = pd.concat([frame, frame[: n // 2]], ignore_index=True)
    longer = longer.assign(id=longer.index * 7 + 1000) if case == "ids" else longer
    before, after = is_test(longer[:n]), is_test(longer)
    assert after[:n].equals(before)
    assert is_test(longer).equals(after)
    if case != "few values":
        assert after[n:].tolist() == before[: n // 2].tolist()
    elif which == "all":  # Where two rows were equal already, either may be the original.
        assert np.mean(after[n:].to_numpy() == before[: n // 2]) > 0.93


def test_appended_near_copies_join_their_originals(sides, noise):
    is_test, longer = sides(copies="all"), exported_twice(noise(300)).reset_index(drop=True)
    before = is_test(longer[:300]).tolist()
    assert is_test(longer).tolist() == before + before[:150]


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 30)), min_size=1, max_size=4))
def test_no_row_moves_as_rows_come_and_go(load, split, noise, tmp_path_factory, edits):
    folder, source, random = tmp_path_factory.mktemp("memory"), noise(600), np.random.default_rng(0)
    frame, used, seen = source[:300], 300, {}
    for added, removed in [(0, 0), *edits]:
        kept = frame.drop(random.choice(frame.index, removed, replace=False))
        frame, used = pd.concat([source[used : used + added], kept]), used + added
        test = set(frame.index[split(load(frame, memory=folder)).test.position])
        assert all(seen.setdefault(row, row in test) == (row in test) for row in frame.index)
        assert len(test) / len(frame) == pytest.approx(0.2, abs=0.04)


def test_a_rare_class_keeps_its_share_as_a_few_rows_arrive_at_a_time(sides, noise):
    frame, is_test = noise(400).assign(y=np.arange(400) % 20 == 0), sides()
    last = [is_test(frame[:rows]) for rows in range(100, 401, 20)][-1]
    assert last.groupby(frame.y).sum().tolist() == [76, 4]


def test_a_table_that_lost_its_test_rows_is_split_anew(sides, noise):
    frame, is_test = noise(), sides()
    assert is_test(frame[~is_test(frame)]).sum() == 32


def test_dropping_a_column_joins_what_it_parted_and_can_be_undone(load, noise, tmp_path):
    frame = exported_twice(noise())
    units = [
        len(set(load(frame, memory=tmp_path, drop=d).table.unit)) for d in ([], "exported", [])
    ]
    assert units == [300, 200, 300]


def test_copies_that_the_first_release_remembered_stay_together(load, noise, tmp_path):
    keys = load(noise()).keys
    np.save(tmp_path / "old.npy", np.array([keys.identity[:2], [0, 0]], np.uint64))
    (tmp_path / "old.npy").rename(tmp_path / f"{keys.origin[0]:016x}.copies")
    unit = load(noise(), memory=tmp_path).table.unit
    assert (unit[0], len(set(unit))) == (unit[1], 199)


CELLS = {
    "number": [0, 1, 2.5, 1e300, -1e-300, None],
    "date": ["2024-01-31", "2024-02-01 10:30:00", None],
    "text": ["", "!", "a b", "A  b", "a text that is long enough to be nobody else's", None],
    "category": ["a", "B", None],
}


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([*CELLS]), min_size=1, max_size=4), st.integers(4, 40), st.booleans()
)
@pytest.mark.filterwarnings("error")
def test_any_table_gets_units_that_hold_its_copies(load, kinds, rows, regression):
    random, kinds = np.random.default_rng(rows), {f"c{i}": kind for i, kind in enumerate(kinds)}
    frame = pd.DataFrame({name: random.choice(CELLS[kind], rows) for name, kind in kinds.items()})
    frame["y"] = random.random(rows) if regression else np.arange(rows) % 2
    table = load(frame, columns=kinds, copies="all").table
    assert table.unit.tolist() == table.copies.tolist()
    plain = load(frame, columns=kinds).table
    assert pd.Series(table.unit).groupby(plain.unit).nunique().max() == 1
