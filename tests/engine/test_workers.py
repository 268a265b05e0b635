import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from engine.own import Model, Scale
from engine.plain import along, calls, same, search, table
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_info, threadpool_limits

from cvledger import SearchCV
from cvledger.engine.cache import FitCache
from cvledger.engine.executors import execution, local
from cvledger.engine.executors.local import on_workers


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_candidate_that_crashes_its_worker_fails_alone(n_jobs):
    before = psutil.Process().children()
    result = search(Model(), along("act", [None, "exit", None, "abort"]), n_jobs=n_jobs)
    assert result.errors[0] is result.errors[2] is None
    assert "exited with code 3" in result.errors[1]
    assert "SIGKILL, as happens when memory runs out" in result.errors[3]
    assert result.scores["accuracy"][2] == search(Model(), [{}]).scores["accuracy"][0]
    assert psutil.Process().children() == before


@pytest.mark.filterwarnings("ignore:One or more")
def test_searchcv_survives_a_crash():
    with pytest.warns(FitFailedWarning, match="exited with code 3"):
        found = SearchCV(Model(), {"act": ["exit", None]}, cv=2, n_jobs=2).fit(*table())
    assert found.best_params_ == {"act": None}


def test_a_worker_that_dies_once_loses_nothing(tmp_path):
    def square(number):
        if number == 5 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return number**2

    with on_workers(square, range(40), 2) as results:
        assert sorted(results) == [(number, number**2) for number in range(40)]


def test_a_small_search_that_proves_slow_moves_to_workers(monkeypatch):
    points = along("C", [1, 2, 3])
    monkeypatch.setattr(execution, "_WORTH_WORKERS", np.inf)
    with calls(LogisticRegression) as all_here:
        quick = search(LogisticRegression(), points, n_jobs=2)
    monkeypatch.setattr(execution, "_WORTH_WORKERS", 1e-9)
    with calls(LogisticRegression) as one_here:
        slow = search(LogisticRegression(), points, n_jobs=2)
    assert (len(all_here), len(one_here)) == (9, 1)
    np.testing.assert_equal(slow.predictions.outputs, quick.predictions.outputs)


def test_each_worker_keeps_to_its_share_of_the_cores():
    def threads(_):
        return {library["num_threads"] for library in threadpool_info()}

    with threadpool_limits(4):
        with on_workers(threads, range(2), 2) as results:
            assert [found for _, found in results] == [{1}, {1}]
        assert threads(None) == {4}


@pytest.mark.slow
def test_lightgbm_keeps_to_the_limit_in_this_process():
    script = """
import lightgbm, numpy, psutil
from cvledger.engine.executors.worker import limited_threads
def fit():
    before = psutil.Process().num_threads()
    lightgbm.LGBMRegressor(n_estimators=1, n_jobs=2, verbose=-1).fit(numpy.eye(50), range(50))
    return psutil.Process().num_threads() - before
with limited_threads(1):
    assert fit() == 0
assert fit() == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_all_cores_means_no_more_workers_than_memory_holds(monkeypatch, tmp_path):
    monkeypatch.setattr(local, "cpu_count", lambda: 3)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=20_000))
    search(Model(notes=str(tmp_path)), along("C", [1, 2]), n_jobs=-1)
    assert len({note.name.partition("-")[0] for note in tmp_path.iterdir()}) == 2


def test_ties_between_neighbours_do_not_depend_on_n_jobs(monkeypatch):
    X, y = table(rows=1500, columns=20)
    monkeypatch.setattr(execution, "_SMALL", 0)
    monkeypatch.setattr(execution, "_WORTH_WORKERS", 0)
    options = {"X": np.sign(X), "y": y, "cv": ShuffleSplit(1, test_size=200, random_state=0)}
    one, many = (search(KNeighborsClassifier(), [{}], n_jobs=n, **options) for n in (1, 4))
    np.testing.assert_equal(many.predictions.outputs, one.predictions.outputs)


def test_workers_start_after_openmp_has_run_here():
    model = HistGradientBoostingClassifier(max_iter=1, min_samples_leaf=5, random_state=0)
    X, y = table()
    with threadpool_limits(2):
        same(model, {"max_depth": [1]}, X, y, n_jobs=2, cv=[(np.arange(40), np.arange(40, 60))])


@pytest.mark.slow
def test_workers_that_cannot_fork_give_the_same_results(monkeypatch):
    points = along("act", [None, "overwrite"])
    forked = search(Model(), points, n_jobs=2)
    monkeypatch.setattr(local, "can_fork", lambda: False)
    np.testing.assert_equal(
        search(Model(), points, n_jobs=2).predictions.outputs, forked.predictions.outputs
    )


def wait_until(condition):
    deadline = time.monotonic() + 50
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


SCRIPT = """
import signal, sys
from pathlib import Path
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from engine.own import Model, Scale
from engine.plain import search
from cvledger.engine.executors import local
from cvledger.engine.cache import FitCache
signal.signal(signal.SIGINT, signal.default_int_handler)
if sys.argv[1] == "spawn":
    local.can_fork = lambda: False
points = [{"clf": LogisticRegression()}, {"clf__act": "hang", "clf__notes": "hanging"}]
search(Pipeline([("wait", Scale(seconds=0.11)), ("clf", Model())]), points, cv=2, n_jobs=2,
       cache=FitCache(Path("fits"), gb=0.1))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "stop"),
    [("fork", signal.SIGINT), ("fork", signal.SIGKILL), ("spawn", signal.SIGKILL)],
)
def test_a_stopped_search_leaves_its_fits_and_no_worker(tmp_path, start, stop):
    (tmp_path / "hanging").mkdir()
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    }
    command = [sys.executable, "-c", SCRIPT, start]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as parent:
        try:
            wait_until(lambda: len(list(tmp_path.glob("hanging/*"))) == 2)
            wait_until(lambda: len(list(tmp_path.glob("fits/[!.]*.fit"))) == 2)
            family = psutil.Process(parent.pid).children(recursive=True)
            parent.send_signal(stop)
            assert parent.wait(30) == -stop
        finally:
            parent.kill()
    assert len(family) >= 2
    wait_until(lambda: all(map(is_gone, family)))
    cache = FitCache(tmp_path / "fits", gb=0.1)
    model = Pipeline([("wait", Scale(seconds=0.11)), ("clf", LogisticRegression())])
    assert search(model, [{}], cv=2, cache=cache).reused == 2
