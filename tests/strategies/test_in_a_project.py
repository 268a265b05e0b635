"""Stopped tries and Optuna's trials in the ledger, the report and the studies."""

import sys

import numpy as np
import pytest
from projects import logistic
from sklearn.linear_model import LogisticRegression

import cvledger
from cvledger import UserError

WEAK_AND_STRONG = [1e-6, 1e-5, 0.9, 1.0]
LOG_RANGE = {"from": 0.001, "to": 10.0, "log": True}


@pytest.fixture
def opened(project, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda: cvledger.Project(project.folder)


def pool_of(opened):
    with opened._session.ledger() as history:
        return opened._session.pool(history)


def test_a_stopped_try_counts_but_is_never_ranked(project, opened):
    project.set(search={"metric": "neg_log_loss"})
    # After its first repeat a stopped try has predicted every row, as a whole one has.
    project.set(cv={"scheme": "repeated_kfold", "n_splits": 2, "n_repeats": 3, "shuffle": None})
    ours, grid = opened(), {"C": WEAK_AND_STRONG}
    winner = ours.search(LogisticRegression(), grid, strategy="race")
    board, pool = ours.leaderboard(), pool_of(ours)
    stopped = board[board["remark"].str.startswith("stopped after")]
    assert len(stopped) >= 2
    assert stopped[["rank", "score", "corrected"]].isna().all(axis=None)
    assert (len(pool.members), len(pool.contenders())) == (4, 4 - len(stopped))
    assert [block.with_previous for block in pool.blocks] == [False] + [True] * (
        len(pool.blocks) - 1
    )
    assert {block.share for block in pool.blocks} == {1, 1 / 3}
    assert ours.leader.key == winner.key

    loser = ours[stopped["key"].iloc[0]]
    assert np.isnan(loser.score)
    assert (loser.rank, loser.corrected, loser.gain) == (None, None, None)
    assert 0 < len(loser.predictions) < len(winner.predictions)
    assert loser.predictions["prediction"].between(0.3, 0.7).all()
    with pytest.raises(UserError, match="was stopped after"):
        ours.test("Curious", tried=loser)
    assert f"Stopped early: {len(stopped)} of 4 candidates" in ours.report().read_text()

    ours.search(LogisticRegression(), grid, strategy="race")
    assert [ours.audit()[key] for key in ("pool_tries", "test_looks")] == [4, 0]
    assert ours.evaluate(loser.estimator).rank > 1


def test_optuna_s_trials_enter_the_pool_one_after_another(opened):
    ours = opened()
    settings = {"strategy": "optuna", "sample": 5, "metric": "neg_log_loss"}
    winner = ours.search(LogisticRegression(), {"C": LOG_RANGE}, **settings)
    pool = pool_of(ours)
    assert [(len(block.values), block.with_previous) for block in pool.blocks] == [(1, False)] * 5
    assert [tried.index for tried in pool.members] == list(range(5))
    assert pool.replay(winner.key)[0].known.tolist() == list(range(5))
    assert ours.search(LogisticRegression(), {"C": LOG_RANGE}, **settings).key == winner.key
    assert len(pool_of(ours).tries) == 5
    assert opened()[winner.key].estimator[-1].C == winner.estimator[-1].C


@pytest.mark.slow
def test_a_race_through_the_pipeline(project, opened):
    search = {"strategy": "race", "metric": "neg_log_loss"}
    project.set(model=logistic(*WEAK_AND_STRONG), search=search, diagnose={"level": "quick"})
    project.set(test={"auto": True, "candidates": 4, "budget": 9})
    assert "Stopped early: " in project.run()
    listed = project.candidates
    stopped = listed[listed["stopped"].notna()]
    assert stopped.index.tolist()[:2] == [0, 1]
    assert stopped[["rank", "cv_score", "split4_score"]].isna().all(axis=None)
    assert stopped["split0_score"].notna().all()
    assert (project.metrics["pool_tries"], project.metrics["test_looks"]) == (4, 4 - len(stopped))
    runs = [run.data for run in project.runs("candidate")]
    assert sum("cvledger.stopped" in run.tags for run in runs) == len(stopped)
    assert sum("cv_score" in run.metrics for run in runs) == 4 - len(stopped)
    assert "behind the leader" in (project / "reports/report.html").read_text()
    assert "An exact repeat" in project.cvledger("stage", "grid-search")

    ours = opened()
    assert ours.evaluate(LogisticRegression(C=0.5)).rank
    ours.promote()
    assert opened()._config.search.strategy == "grid"


@pytest.mark.slow
def test_optuna_through_the_pipeline(project):
    model = logistic()
    model["logistic"]["grid"]["clf__C"] = LOG_RANGE
    assert "without `count`" in project.set(model=model).run(ok=False)
    project.set(search={"strategy": "optuna", "sample": 12, "metric": "neg_log_loss"})
    project.set(diagnose={"level": "quick"}, test={"auto": True, "candidates": 2}).run()
    assert project.candidates["param_clf__C"].between(0.001, 10).all()
    assert (project.metrics["pool_tries"], project.metrics["test_looks"]) == (12, 2)
    assert "An exact repeat" in project.cvledger("stage", "grid-search")
