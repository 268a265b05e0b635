"""A search ends at its time limit with a whole result, and a runaway fit is ended."""

import time
from types import SimpleNamespace

import pytest
from engine.own import Model
from projects import table
from sklearn.ensemble import RandomForestClassifier
from strategies.models import Column, folds_done, run

from cvledger.config.check import check
from cvledger.core.errors import AllFailedError, UserError
from cvledger.engine import collector
from cvledger.model.plan import plan_behind
from cvledger.strategies import scoreboard

FRAME = table(200, signal=2)
NOISE = {"noise": [n / 100 for n in range(30)]}


@pytest.fixture
def ticking(monkeypatch):
    """A progress function, under which each fit takes one second."""
    clock = SimpleNamespace(now=time.monotonic())
    clock.monotonic, start = lambda: clock.now, clock.now
    monkeypatch.setattr(scoreboard, "time", clock)
    monkeypatch.setattr(collector, "time", clock)
    return lambda done, total: setattr(clock, "now", start + done)


def test_a_grid_ends_with_whole_candidates_from_all_over_it(tuning_of, ticking):
    tuning = tuning_of(FRAME, Column(), NOISE, time_limit="42s")
    tuned = run(tuning, progress=ticking)
    assert sorted(folds_done(tuned)) == [2] + [5] * 8
    assert list(tuned.stopped.values()) == ["after 2 of 5 folds, at the time limit"]
    assert "search.time_limit (42s) left 21 candidates untried." in tuned.notes
    records = tuned.evaluation().candidates
    assert max(record.params["clf__noise"] for record in records) > 0.15
    full = {c.name: c.scores for c in run(tuning.as_one_grid()).evaluation().candidates}
    assert all(c.stopped or c.scores == full[c.name] for c in records)
    found = plan_behind(records, tuning.plan, tuning.config.search)
    assert found.values == tuned.tuning.plan.values


def test_a_limit_that_is_not_reached_changes_nothing(tuning_of):
    grid = {"n_estimators": [1, 2, 3], "max_depth": [1, 2]}
    tuning = tuning_of(FRAME, RandomForestClassifier(), grid, time_limit="1h")
    limited, plain = run(tuning).evaluation(), run(tuning.as_one_grid()).evaluation()
    assert [(c.name, c.scores) for c in limited.candidates] == [
        (c.name, c.scores) for c in plain.candidates
    ]
    assert not limited.notes


@pytest.mark.parametrize("strategy", ["grid", "race", "optuna"])
def test_the_shortest_limit_still_gives_a_whole_winner(tuning_of, ticking, strategy):
    tuning = tuning_of(FRAME, Column(), NOISE, time_limit="1s", strategy=strategy)
    assert folds_done(run(tuning, progress=ticking)) == [5]


def test_a_race_out_of_time_finishes_its_leader(tuning_of, ticking):
    grid = {"noise": [0.3, 0.0, 0.35]}
    tuned = run(
        tuning_of(FRAME, Column(), grid, time_limit="3s", strategy="race"), progress=ticking
    )
    assert tuned.winner == tuned.result.fold_scores["roc_auc"][:, 0].argmax()
    assert sorted(folds_done(tuned)) == [1, 1, 5]


def test_past_the_limit_a_search_goes_on_until_a_candidate_works(tuning_of, ticking):
    tuning = tuning_of(FRAME, Column(), {"column": [7, 8, 9, 0, 10]}, time_limit="1s")
    tuned = run(tuning, progress=ticking)
    assert tuned.tuning.plan.values[tuned.winner] == {"clf__column": 0}
    with pytest.raises(AllFailedError):
        run(tuning_of(FRAME, Column(), {"column": [7, 8]}, time_limit="1s"), progress=ticking)


@pytest.mark.parametrize("value", [10, "10", "0s", "-1m", "soon", "1h30m"])
def test_a_time_needs_a_number_and_a_unit(value):
    settings = {"data": {"path": "x", "target": "y"}, "model": {"m": {}}}
    with pytest.raises(UserError, match=r"search\.time_limit is .*such as 90s"):
        check(settings | {"search": {"time_limit": value}})


def check_the_runaway_alone_fails(tuned):
    assert tuned.result.errors == ["A fit took longer than search.fit_time_limit", None]
    assert tuned.winner == 1


def test_a_fit_that_hangs_in_compiled_code_fails_its_candidate(tuning_of):
    tuning = tuning_of(FRAME, Model(), {"act": ["hang", None]}, fit_time_limit="3s")
    check_the_runaway_alone_fails(run(tuning))


@pytest.mark.slow
def test_strategies_and_limits_work_on_dask(tuning_of):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:

        def there(tuning):
            address = {"scheduler": cluster.scheduler_address}
            return tuning.run(tuning.config.compute.model_copy(update=address))

        for search in (
            {"strategy": "race", "time_limit": "1h"},
            {"strategy": "optuna", "sample": 3},
        ):
            tuning = tuning_of(FRAME, Column(), {"column": [1, 0, 2]}, **search)
            ours, theirs = (
                [(c.name, c.scores, c.stopped) for c in tuned.evaluation().candidates]
                for tuned in (there(tuning), run(tuning))
            )
            assert ours == theirs
        grid, cv = {"act": ["hang", None]}, {"scheme": "kfold", "n_splits": 2}
        check_the_runaway_alone_fails(
            there(tuning_of(FRAME, Model(), grid, cv=cv, fit_time_limit="5s"))
        )
