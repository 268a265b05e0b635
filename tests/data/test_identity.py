"""Rows are recognised after ordinary edits, and never in an unrelated table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvledger.data.identity.keys import RowKeys, match_rows


@pytest.fixture(scope="module")
def base(credit):
    frame = credit.drop_duplicates(subset=credit.columns[1:]).head(1100)
    return frame.set_axis(range(1100)).assign(ref=np.arange(1100) + 1)


def mend(frame):
    return frame.assign(Price=frame.Price + (frame.index % 100 == 0))


def flip(frame):
    return frame.assign(Records=np.where(frame.Age % 2, "yes", "no"))


EDITS = {
    "nothing": lambda f: f,
    "labels": lambda f: f.assign(y=f.y.to_numpy()[::-1]),
    "mended": mend,
    "added": lambda f: f.assign(ratio=f.Amount / f.Price, old=f.Age > 50),
    "removed": lambda f: f.drop(columns=["Home", "Debt"]),
    "recomputed": lambda f: f.assign(Price=np.log(f.Price), Age=f.Age + 1),
    "recomputed to the same values": flip,
    "renamed": lambda f: f.rename(columns={"Price": "Cost"}),
    "all renamed": lambda f: f.rename(columns=lambda n: n if n in ("y", "ref") else f"new_{n}"),
    "several": lambda f: mend(f).assign(Amount=f.Amount / 7, extra=f.Age * 2).drop(columns="Job"),
}


@pytest.mark.parametrize(
    ("ids", "appended"),
    [(([], []), 0), (([], []), 100), (("ref", "ref"), 100), (([], "ref"), 0), (("ref", []), 100)],
    ids=str,
)
@pytest.mark.parametrize("edit", EDITS)
def test_rows_are_found_after_an_edit(load, base, edit, ids, appended):
    edited = EDITS[edit](base[: 1000 + appended]).sample(frac=1, random_state=0)
    found = match_rows(load(base[:1000], id=ids[0]).keys, load(edited, id=ids[1]).keys)
    assert found.min() >= 0
    assert edited.index[found].tolist() == list(range(1000))


def test_ids_outlast_the_change_of_most_columns(load, base):
    numbers = base.select_dtypes("number").drop(columns="ref")
    new = base.assign(**(numbers + 0.5))
    found = match_rows(load(base, id="ref").keys, load(new, id="ref").keys)
    assert found.tolist() == list(range(1100))


def test_renumbered_ids_do_not_mislead(load, base):
    new = base[::-1].assign(ref=np.arange(1100) + 1)
    found = match_rows(load(base, id="ref").keys, load(new, id="ref").keys)
    assert found.tolist() == list(range(1100))[::-1]


@settings(max_examples=60)
@given(
    seed=st.integers(0, 99),
    levels=st.sampled_from([2, 3, 10, 1000]),
    width=st.integers(2, 12),
    skewed=st.booleans(),
    numbering=st.sampled_from(["none", "column", "declared"]),
)
def test_unrelated_tables_do_not_match(load, seed, levels, width, skewed, numbering):
    random = np.random.default_rng(seed)
    keys = []
    for rows in (200, random.choice([200, 1500])):
        shape = rows, width
        cells = random.geometric(0.8, shape) if skewed else random.integers(0, levels, shape)
        frame = pd.DataFrame(cells).add_prefix("x")
        frame["y"] = random.integers(0, 2, rows) if seed % 2 else np.arange(rows) % 2
        if numbering != "none":
            frame["id"] = np.arange(rows) + 1
        keys.append(load(frame, id="id" if numbering == "declared" else []).keys)
    assert (match_rows(*keys) == -1).all()


def test_ids_and_labels_outlast_the_change_of_every_feature(load, noise):
    old = noise().assign(ref=range(200))
    new = noise(seed=1).assign(ref=old.ref, y=old.y)
    assert match_rows(load(old, id="ref").keys, load(new, id="ref").keys).tolist() == [*range(200)]


@pytest.mark.parametrize("columns", [["Home", "Records", "Job"], ["Price"], ["Age", "Home"]])
def test_a_table_of_few_values_is_found_after_appending(load, credit, columns):
    old, new = (load(credit[:rows][[*columns, "y"]]).keys for rows in (4000, 4040))
    assert (match_rows(old, new) >= 0).all()


def test_stored_keys_of_a_million_rows_take_33_mb(load, noise):
    keys = load(noise(100, 50)).keys
    rows = {
        name: np.repeat(getattr(keys, name), 10_000, -1) for name in ("identity", "sums", "tie")
    }
    assert len(replace(keys, **rows).trimmed().to_bytes()) < 33.1e6


def test_a_part_of_a_table_is_found_in_it(load, base):
    found = match_rows(load(base[:600]).keys, load(base[500:]).keys)
    assert found.tolist() == [-1] * 500 + list(range(100))


def test_equal_rows_are_paired_one_to_one_with_their_labels(load):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (300, 4)), columns=[*"abcy"])
    shuffled = frame.sample(frac=1, random_state=0)
    found = match_rows(load(frame).keys, load(shuffled.assign(new=range(5, 305))).keys)
    assert sorted(found) == list(range(300))
    assert (shuffled.to_numpy()[found] == frame.to_numpy()).all()


def test_stored_keys_never_change(load):
    keys = load("a,b,c,y\n1.5,word,2024-01-31,no\n2,,2024-02-29,yes\n").keys
    stored = RowKeys.from_bytes(keys.to_bytes())
    assert (stored.digest, stored.identity.tolist()) == (
        "2f56ac070e96bdf3",
        [3349838055788124626, 12414704477157281835],
    )
    with pytest.raises(ValueError):
        RowKeys.from_bytes(keys.to_bytes()[:-5])


def test_memory_keeps_the_split_through_a_series_of_edits(load, split, base, tmp_path):
    def test_rows(frame, **settings):
        prepared = load(frame, memory=tmp_path, **settings)
        again = load(frame, memory=tmp_path, **settings)
        assert again.keys.to_bytes() == prepared.keys.to_bytes()
        return frame.index[split(prepared).test.position].tolist()

    first = test_rows(base)
    wider = base.assign(**{f"n{i}": base.Price * i for i in range(2, 12)})
    assert test_rows(wider) == first
    assert test_rows(flip(wider)[::-1]) == first
    assert test_rows(mend(flip(wider)), id="ref") == first
    assert test_rows(base, id="ref") == first
    assert test_rows(base) == first


def test_copies_stay_together_when_a_new_column_tells_them_apart(load, split, noise, tmp_path):
    frame = pd.concat([noise()] * 2)
    tables = frame, frame.assign(new=np.random.default_rng(0).random(400)), frame
    first, *later = (sorted(split(load(f, memory=tmp_path)).test.position) for f in tables)
    assert later == [first, first]


def test_memory_outlasts_a_run_on_another_table(load, base, noise, tmp_path):
    first = load(base, memory=tmp_path).keys.identity
    load(noise(), memory=tmp_path)
    assert (load(base.assign(new=base.Age * 2), memory=tmp_path).keys.identity == first).all()


def test_memory_of_another_table_or_a_damaged_one_is_ignored(load, base, noise, tmp_path):
    fresh = load(base).keys.to_bytes()
    load(noise(), memory=tmp_path)
    assert load(base, memory=tmp_path).keys.to_bytes() == fresh
    for path in tmp_path.iterdir():
        path.write_bytes(b"")
    assert load(base, memory=tmp_path).keys.to_bytes() == fresh
