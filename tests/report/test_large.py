"""Searches too large to fit in a test, made from a small one's record and made-up predictions."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from cvledger.core.files import read_json
from cvledger.core.predictions import OutOfFold
from cvledger.inference.comparison import ties
from cvledger.inference.replay import Replay
from cvledger.ledger.assessment import assess
from cvledger.ledger.files import Files, write_files
from cvledger.ledger.history import History
from cvledger.ledger.mlflow.runs import Entry, search_run
from cvledger.ledger.outcome import SEALED, Outcome
from cvledger.ledger.scope import Scope
from cvledger.ledger.winners import own_winner
from cvledger.metrics.metric import get_metric
from cvledger.report.contents import gather
from cvledger.report.page import as_html
from cvledger.report.parameters import edge_note, parameter_chart
from cvledger.report.plots import plot_files
from cvledger.report.pull_request import as_markdown

BRIER = get_metric("neg_brier_score", n_classes=2)


def search(project, folder, grid, skill, seed=0, **changed):
    """Store a search in which candidate n sees the labels by `skill[n]`."""
    small = Files(project / "data/search")
    y, stored = small.rows.y, small.predictions()
    arrays = {"row": stored.row, "fold": stored.fold}
    noise = np.random.default_rng(seed).normal(size=(len(grid), len(arrays["row"])))
    proba = 1 / (1 + np.exp(-noise - np.outer(skill, 2.0 * y[arrays["row"]] - 1)))
    scores = BRIER.many(y[arrays["row"]], proba)
    candidates = [
        small.search.best.model_copy(
            update={"key": f"{seed}.{n}", "name": f"f({params})", "params": params}
            | {"scores": {BRIER.name: float(score)}}
        )
        for n, (params, score) in enumerate(zip(grid, scores, strict=True))
    ]
    changes = {"key": str(seed), "metric": BRIER.name, "winner": int(scores.argmax())}
    record = small.search.model_copy(update=changes | {"candidates": candidates} | changed)
    has = np.ones(len(grid), dtype=bool)
    arrays |= {"proba": proba, "has_proba": has, "has_label": has}
    return write_files(folder / str(seed), record, small.keys, small.position, small.rows, arrays)


def contents_of(project, *searches):
    files = {found.search.key: found for found in searches}
    rest = {"experiment_id": "", "artifact_uri": "", "running": False, "deleted": False}
    entries = [
        Entry(time, search_run(found, None).tags | {"cvledger.stored": "true"}, run_id=key, **rest)
        for time, (key, found) in enumerate(files.items())
    ]
    store = SimpleNamespace(
        entries=lambda kind: entries * (kind == "search"),
        files=lambda entry: files[entry.key],
        recounted=lambda entry: entry,
    )
    history = History(store, Scope.of_search(searches[-1]), searches[-1])
    chosen = own_winner(history, BRIER, None, [])
    found = assess(history, chosen, Outcome(key="", budget=3, withheld=SEALED), [])
    return gather(found, read_json(project / "data/split/split.json"), [])


@pytest.mark.slow
@pytest.mark.parametrize(("padding", "all_listed"), [("", True), ('"<&' * 300, False)], ids="ab")
def test_ten_thousand_candidates_stay_under_five_megabytes(
    withheld, tmp_path, parse, padding, all_listed
):
    grid = [{"a": a, "b": b / 7, "c": padding} for a, b in product(range(100), repeat=2)]
    contents = contents_of(withheld, search(withheld, tmp_path, grid, np.linspace(0, 1, 10_000)))
    html = as_html(contents)
    assert len(html.encode()) < 5_000_000
    page = parse(html)
    assert (len(page.table("sortable")) == 10_001) == all_listed
    assert ("candidates are listed" in page["candidates"]) != all_listed
    assert len(as_markdown(contents)) + sum(map(len, plot_files(contents).values())) < 50_000


def test_a_team_on_noise_raises_the_best_score_and_not_the_corrected(withheld, tmp_path):
    grid = [{"a": a} for a in range(10)]
    searches = [search(withheld, tmp_path, grid, np.zeros(10), seed) for seed in range(40)]
    contents = contents_of(withheld, *searches)
    steps = {step.tries: step for step in contents.steps}
    assert set(range(10, 401, 10)) <= set(steps)
    assert steps[400].best == pytest.approx(min(-found.search.cv_best for found in searches))
    assert steps[400].corrected - steps[400].best > 0.02
    assert steps[1].best == steps[1].corrected
    html = as_html(contents)
    assert "not this search&#39;s winner" in html
    assert html.count("<title>Search ") == 40


def test_the_marks_are_this_searchs_own_whatever_came_before(withheld, tmp_path):
    grid = [{"a": a} for a in range(12)]
    earlier = search(withheld, tmp_path, grid, np.full(12, 5.0), 1)
    own = search(withheld, tmp_path, grid, [0, 1] * 6, 2)
    stored = own.predictions()
    tries = OutOfFold(stored.row, stored.fold, stored.outputs["proba"])
    expected = np.flatnonzero(ties(Replay(BRIER, own.rows, [tries], on=0), own.search.winner))
    ranked = contents_of(withheld, earlier, own).ranked
    assert sorted(i.number for i in ranked if i.tied or i.winner) == list(expected)
    assert list(expected) == [1, 3, 5, 7, 9, 11]


@pytest.mark.parametrize(
    ("values", "best", "edge", "x"),
    [
        ([8, 2, 4], 0, "no higher a", [2, 4, 8]),
        ([8, 2, 4], 1, "no lower a", [2, 4, 8]),
        ([8, 2, 4], 2, "", [2, 4, 8]),
        ([None, 2, 4], 2, "", ["2", "4", "None"]),
        ([1, 1.0, 0.5], 2, "no lower a", ["0.5", "1.0", "1"]),
        ([True, False, "x"], 0, "", ["True", "False", "x"]),
    ],
)
def test_values_of_every_type_and_the_grids_edge(withheld, tmp_path, values, best, edge, x):
    skill = np.eye(3)[best] * 2 + [0, 1, 0.5]
    contents = contents_of(withheld, search(withheld, tmp_path, [{"a": v} for v in values], skill))
    (sweep,) = contents.sweeps
    assert edge in edge_note(sweep) and bool(edge) == bool(edge_note(sweep))
    validation, *_, star = parameter_chart(contents.assessment, sweep).series
    assert validation.x == x
    assert list(map(str, star.x)) == [str(values[best])]


@pytest.mark.parametrize(
    ("name", "values", "skill", "advice"),
    [
        ("a", [2, 4, 8], [0, 1, 2], "Try higher values of a."),
        ("a", [0.01, 0.1, 1.0], [2, 1, 0], "Try lower values of a."),
        ("a", [2, 4, 8], [0, 2, 1], None),
        ("a", [2, 4, 8], [0, 99, 99], None),
        ("a", [1, 4, 8], [2, 1, 0], None),
        ("subsample", [0.5, 0.8, 1.0], [0, 1, 2], None),
    ],
)
def test_a_wider_grid_is_advised_where_the_score_still_rises(
    withheld, tmp_path, name, values, skill, advice
):
    grid = [{name: value} for value in values]
    contents = contents_of(withheld, search(withheld, tmp_path, grid, np.array(skill)))
    assert [note.rpartition(". ")[2] for note in contents.rising_edges] == [advice] * bool(advice)


def test_a_simpler_winner_is_not_called_better_than_those_that_beat_it(withheld, tmp_path):
    grid = [{"a": a} for a in range(3)]
    files = search(withheld, tmp_path, grid, [0, 1, 3], winner=1, select="one_std_err")
    text = as_markdown(contents_of(withheld, files))
    assert "clearly behind 1 of the others" in text
    rows = [line.split("|") for line in text.splitlines() if line.startswith("| ")][-3:]
    assert [row[4].strip() for row in rows] == ["better", "winner", "worse"]


def test_a_sampled_grid_shows_the_best_candidate_for_each_value(withheld, tmp_path):
    grid = [{"a": 1, "b": 1}, {"a": 2, "b": 2}, {"a": 2, "b": 3}, {"a": 3, "b": 4}]
    contents = contents_of(withheld, search(withheld, tmp_path, grid, [3, 0, 1, 1]))
    sweep = contents.sweeps[0]
    assert [item.number for item in sweep.points] == [0, 2, 3]
    assert "best candidate with that value" in parameter_chart(contents.assessment, sweep).note
