"""What the ledger counts, and what it keeps counting when things change around it."""

import shutil

import numpy as np
import pandas as pd
import pytest
from projects import logistic, table


def counts(project):
    return project.metrics["pool_searches"], project.metrics["pool_tries"]


@pytest.fixture(scope="module")
def _searched(new_project, tmp_path_factory):
    project = new_project(tmp_path_factory.mktemp("searched") / "project")
    project.run()
    return project


@pytest.fixture
def searched(_searched, tmp_path):
    """A project with one search of two candidates, in another folder than the one it ran in."""
    return _searched.copy(tmp_path / "moved").set(model=logistic(0.1, 10.0, 100.0))


def test_an_exact_repeat_adds_nothing(_searched, tmp_path):
    project = _searched.copy(tmp_path / "again")
    assert "An exact repeat" in project.run()
    assert project.metrics == _searched.metrics
    assert [len(project.runs(kind)) for kind in ("search", "candidate")] == [1, 2]


def test_history_moves_with_the_folder(searched, _searched):
    searched.run()
    assert counts(searched) == (2, 5)
    assert searched.metrics["pool_left_out"] == 0
    assert all(str(searched.folder) in run.info.artifact_uri for run in searched.runs("search"))


def test_a_repeated_candidate_is_no_new_try_but_new_folds_are(searched):
    searched.set(model=logistic(0.01, 1.0, 5.0, family="renamed")).run()
    assert counts(searched) == (2, 3)
    searched.set(cv={"seed": 7}, search={"metric": "accuracy"}).run()
    assert counts(searched) == (3, 6)
    assert searched.metrics["pool_left_out"] == 0


def _mended(frame):
    frame.loc[:2, "x1"] = 9.0
    return pd.concat([frame, table(3, seed=5)])


CHANGES = {
    "reordered": lambda frame: frame.sample(frac=1, random_state=0)[frame.columns[::-1]],
    "mended and appended": _mended,
    "column added": lambda frame: frame.assign(x9=np.arange(len(frame)) % 7 / 3),
    "column recomputed": lambda frame: frame.assign(x3=frame["x3"] * 2 + 1),
    "labels respelt": lambda frame: frame.assign(y=frame["y"].map({"yes": "1", "no": "0"})),
}


@pytest.mark.parametrize("change", CHANGES)
def test_history_survives_a_changed_file(searched, change):
    searched.save(CHANGES[change](table()), "renamed.csv")
    searched.set(data={"path": "data/raw/renamed.csv"}).run()
    assert counts(searched) == (2, 5)
    assert searched.metrics["pool_left_out"] == 0


def test_history_survives_dropped_features_a_new_name_and_deletion_in_the_ui(searched):
    searched.cvledger("audit")
    client = searched.client
    for run in searched.runs("search") + searched.runs("candidate"):
        client.delete_run(run.info.run_id)
    client.delete_experiment(run.info.experiment_id)
    searched.set(data={"drop": ["x2", "x3"]}).run()
    assert counts(searched) == (2, 5)
    searched.set(tracking={"experiment": "fresh start"}, model=logistic(7.0)).run()
    assert counts(searched) == (3, 6)
    assert [search["deleted"] for search in searched.audit()["searches"]] == [True, False, False]


def test_a_history_that_matches_nothing_is_announced(searched):
    searched.save(table(seed=1))
    assert "matches none of these rows" in searched.run()
    assert counts(searched) == (1, 3)


def test_a_changed_label_reuses_no_fit(_searched, tmp_path):
    project, frame = _searched.copy(tmp_path / "relabelled"), table()
    frame.loc[:9, "y"] = frame.loc[:9, "y"].map({"yes": "no", "no": "yes"})
    project.save(frame)
    assert "from the cache" not in project.run()
    assert project.metrics["cv_best"] != _searched.metrics["cv_best"]


def test_tries_on_a_small_holdout_stay_in_the_correction(searched):
    searched.set(cv="holdout").run()
    searched.set(model=logistic(3.0), cv="stratified_kfold").run()
    assert counts(searched) == (3, 6)
    assert searched.metrics["pool_left_out"] == 0


@pytest.mark.parametrize("harm", ["missing", "damaged"])
def test_a_search_without_its_predictions_still_counts(searched, harm):
    (stored,) = (searched / "mlartifacts").rglob("predictions.npz")
    if harm == "missing":
        shutil.rmtree(stored.parent)
    else:
        stored.write_bytes(stored.read_bytes()[:200])
    assert "The correction is incomplete" in searched.run()
    assert counts(searched) == (2, 5)
    assert "incomplete" in (searched / "reports/report.html").read_text()


def test_narrowing_to_the_winner_does_not_wash_its_luck_out(project):
    project.save(table(120, signal=0, columns=30))
    steps = {
        "pick": {"_target_": "sklearn.random_projection.GaussianRandomProjection"},
        "clf": {"_target_": "sklearn.naive_bayes.GaussianNB"},
    }

    def search(seeds):
        grid = {"pick__n_components": [2], "pick__random_state": seeds}
        project.set(model={"noise": {"steps": steps, "grid": grid}}).run()
        return project.metrics

    wide = search(list(range(25)))
    narrow = search([int(project.candidates.query("winner")["param_pick__random_state"].item())])
    assert narrow["cv_best"] == wide["cv_best"]
    assert narrow["cv_corrected"] == pytest.approx(wide["cv_corrected"], abs=0.01)
    assert narrow["cv_corrected"] < narrow["cv_best"] - 0.04
    assert narrow["verdict"] == "no_signal"


def test_a_worse_search_names_the_leader_and_gives_no_advice_that_it_contradicts(searched):
    done = searched.set(model=logistic(1.0), data={"drop": ["x0"]}).run()
    assert (searched.metrics["verdict"], searched.metrics["pool_rank"]) == ("no_signal", 3)
    assert "this winner ranks 3 in the pool" in done
    assert "clearly better try, logistic(C=" in done
    assert "more tuning will not" not in done


def test_a_pool_of_one_try_needs_no_correction(project):
    project.set(model=logistic(1.0)).run()
    assert project.metrics["cv_corrected"] == pytest.approx(project.metrics["cv_best"], abs=1e-9)
