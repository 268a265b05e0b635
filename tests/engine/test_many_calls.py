"""One Evaluator serves many single tries, from any thread, as a new one would serve each."""

import gc
import multiprocessing
import pickle
import threading
import time
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pandas as pd
import psutil
import pytest
import sklearn
from engine.own import Model, Noise
from engine.plain import assert_same_result, calls, evaluator, search, table
from engine.test_own_code import hits_of_one_class, keeping
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, f_classif, mutual_info_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from cvledger.engine import preprocessing, reuse
from cvledger.engine.cache import FitCache
from cvledger.engine.candidates import Candidate
from cvledger.engine.executors import execution, worker
from cvledger.engine.recording import recording


def run(kept, model):
    return kept.run([Candidate("", model, {})])


def scaled(scaler=StandardScaler, **options):
    return make_pipeline(scaler(), LogisticRegression(**options))


@pytest.fixture
def workers(monkeypatch):
    """Make any work repay workers. Return a function that lists those that run."""
    monkeypatch.setattr(execution, "_WORTH_WORKERS", 0.05)
    monkeypatch.setattr(execution, "_WORTH_KEEPING", np.inf)
    monkeypatch.setattr(execution, "_WORTH_SENDING", 0)
    before = set(psutil.Process().children())
    return lambda: set(psutil.Process().children()) - before


def warmed_up(**options):
    kept = evaluator(n_jobs=2, **options)
    run(kept, Model(seconds=0.03))
    run(kept, scaled())
    return kept


@pytest.fixture
def here(monkeypatch):
    """Make no work repay workers, however busy the machine is."""
    monkeypatch.setattr(execution, "_WORTH_WORKERS", 100)


def test_later_calls_find_the_folds_preprocessed_and_the_rows_read(here, tmp_path):
    kept = evaluator(cache=FitCache(tmp_path, gb=0.1))
    models = [scaled(kind, C=C) for C in (1, 2, 3, 4) for kind in (StandardScaler, MinMaxScaler)]
    with calls(reuse, "data_key") as readings:
        found = [run(kept, model) for model in models[:4]]
        with calls(StandardScaler) as standard, calls(MinMaxScaler) as min_max:
            found += [run(kept, model) for model in models[4:]]
    assert (len(readings), standard, min_max) == (1, [], [])
    for result, model in zip(found, models, strict=True):
        assert_same_result(result, search(model, [{}]))


def test_quick_tries_on_new_frames_of_the_same_rows_start_no_workers(here):
    X, y = table(rows=61)
    forest = RandomForestClassifier(2, random_state=0)
    with calls(execution.local, "on_workers") as started:
        for columns in (4, 3, 2):
            search(forest, [{}], X[:, :columns], y, n_jobs=2)
        assert len(started) == 1
        search(Model(), [{}], X, y, n_jobs=2)
        assert "code 3" in search(Model(act="exit"), [{}], X, y, n_jobs=2).errors[0]


def test_an_evaluator_frees_its_tables_without_a_collection(here):
    X, y = table()
    rows = weakref.ref(X)
    gc.disable()
    try:
        search(scaled(), [{}], X, y)
        del X
        assert rows() is None
    finally:
        gc.enable()


def test_what_is_kept_stays_within_its_bound(here, monkeypatch):
    monkeypatch.setattr(preprocessing, "_KEPT_CELLS", 8 * preprocessing._CELLS_AN_ENTRY)
    kept = evaluator()
    models = [make_pipeline(MinMaxScaler((0, top)), LogisticRegression()) for top in range(1, 6)]
    for model in models:
        run(kept, model)
    with calls(MinMaxScaler) as latest:
        run(kept, models[-1])
    with calls(MinMaxScaler) as older:
        run(kept, models[1])
    assert (len(latest), len(older)) == (0, 3)


def test_own_steps_run_again_in_every_call(here, monkeypatch):
    kept = evaluator()
    for column in (0, 0, 0, 1, 2):
        monkeypatch.setenv("KEEP", str(column))
        assert_same_result(run(kept, keeping()), search(keeping(), [{}]))


def test_tables_made_under_another_configuration_are_not_used(here):
    kept = evaluator()
    for _ in range(2):
        run(kept, scaled())
    with sklearn.config_context(transform_output="pandas"), calls(LogisticRegression) as seen:
        run(kept, scaled())
    assert [hasattr(model, "feature_names_in_") for model in seen] == [True] * 3


@pytest.mark.skipif(pd.__version__ < "3", reason="needs copy-on-write")
def test_an_edit_of_the_callers_frame_changes_nothing():
    X, y = table()
    kept = evaluator(frame := pd.DataFrame(X), y)
    expected = run(kept, scaled())
    frame.iloc[:, 0] = 0.0
    assert_same_result(run(kept, scaled()), expected)


def test_workers_wait_between_calls_and_end_with_the_evaluator(workers):
    kept = warmed_up()
    waiting = workers()
    assert len(waiting) == 2
    for model in (scaled(C=2), RandomForestClassifier(2), scaled(C=-1), scaled(max_iter=1)):
        assert_same_result(run(kept, model), search(model, [{}]))
    assert workers() == waiting
    waiting.pop().kill()
    assert_same_result(run(kept, scaled()), search(scaled(), [{}]))
    del kept
    gc.collect()
    assert not workers()


def test_waiting_workers_never_run_own_code(workers, monkeypatch):
    kept = warmed_up()
    monkeypatch.setenv("KEEP", "1")
    assert_same_result(run(kept, keeping()), search(keeping(), [{}]))
    kept.close()
    assert not workers()


def test_waiting_workers_never_run_an_own_metric(workers, monkeypatch):
    metrics = [make_scorer(hits_of_one_class)]
    monkeypatch.setenv("KEEP", "0")
    kept = warmed_up(metrics=metrics)
    monkeypatch.setenv("KEEP", "1")
    assert_same_result(run(kept, scaled()), search(scaled(), [{}], metrics=metrics))


def test_an_interrupted_call_leaves_no_result_for_the_next(workers):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    kept = warmed_up()
    with pytest.raises(KeyboardInterrupt):
        kept.run([Candidate("", scaled(C=C), {}) for C in (0.01, 0.02, 0.03)], interrupt)
    assert_same_result(run(kept, scaled(C=5)), search(scaled(C=5), [{}]))
    kept.close()


def test_idle_workers_leave_and_are_replaced(workers, monkeypatch):
    monkeypatch.setattr(worker, "_IDLE_SECONDS", 0.2)
    kept = warmed_up()
    multiprocessing.active_children()[0].join(30)
    assert_same_result(run(kept, scaled(C=5)), search(scaled(C=5), [{}]))
    kept.close()


def test_a_copy_in_another_process_leaves_the_workers_alone(workers):
    kept, expected = warmed_up(), search(scaled(C=5), [{}])
    waiting = workers()

    def in_child():
        assert_same_result(run(kept, scaled(C=5)), expected)
        kept.close()

    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join()
    assert (child.exitcode, workers()) == (0, waiting)
    assert_same_result(run(pickle.loads(pickle.dumps(kept)), scaled(C=5)), expected)
    kept.close()


def test_a_thread_starts_workers_only_for_library_code_that_draws_random_numbers(here):
    def start(function):
        return search(make_pipeline(SelectKBest(function, k=2), LogisticRegression()), [{}])

    class Started(Exception):
        pass

    with (
        mock.patch.object(execution.local.KeptWorkers, "run", side_effect=Started),
        ThreadPoolExecutor(1) as thread,
    ):
        assert thread.submit(start, f_classif).result().errors == [None]
        with pytest.raises(Started):
            thread.submit(start, mutual_info_classif).result()


def slow_accuracy(y, predicted):
    time.sleep(0.002)
    return np.mean(y == predicted)


@pytest.mark.parametrize("forests", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_threads_get_their_own_results_and_leave_the_process_as_it_was(forests, tmp_path):
    models = [
        *(make_pipeline(Noise(), LogisticRegression(C=C)) for C in (1, 2)),
        *(scaled(max_iter=rounds) for rounds in (1, 100)),
        *(RandomForestClassifier(2, max_depth=depth + 1) for depth in range(forests)),
    ]
    metrics = ["roc_auc"] if forests else ["roc_auc", make_scorer(slow_accuracy)]
    expected = [search(model, [{}], metrics=metrics) for model in models]
    kept = evaluator(metrics=metrics, n_jobs=2, cache=FitCache(tmp_path, gb=0.1))
    np.random.seed(5)
    before = list(warnings.filters), warnings.showwarning
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda model: run(kept, model), models * 3))
    kept.close()
    for result, alone in zip(found, expected * 3, strict=True):
        assert_same_result(result, alone)
    assert (warnings.filters, warnings.showwarning) == before
    assert np.random.random() == np.random.RandomState(5).random()


def test_a_library_may_wrap_the_showing_of_warnings_during_a_fit(monkeypatch):
    shown = []
    monkeypatch.setattr(warnings, "showwarning", lambda message, *_: shown.append(str(message)))
    with recording():
        inner = warnings.showwarning
        warnings.showwarning = lambda *arguments: inner(*arguments)
    with recording():
        warnings.warn("counted", stacklevel=1)
    inner(UserWarning("shown"), UserWarning)
    assert shown == ["shown"]


def test_a_thread_that_is_not_recording_keeps_its_warnings():
    inside, warned = threading.Event(), threading.Event()

    def record():
        with recording() as cost:
            inside.set()
            warned.wait(30)
            warnings.warn("theirs", stacklevel=1)
        return cost.warnings

    with warnings.catch_warnings(action="error"), ThreadPoolExecutor(1) as threads:
        counted = threads.submit(record)
        inside.wait(30)
        with pytest.raises(UserWarning, match="ours"):
            warnings.warn("ours", stacklevel=1)
        warned.set()
        assert counted.result() == {"UserWarning: theirs": 1}
