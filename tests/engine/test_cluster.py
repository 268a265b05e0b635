"""A scheduler and its workers as separate processes on loopback, in a folder without our files."""

import os
import socket
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager

import joblib
import numpy as np
import psutil
import pytest
from engine.own import Model, Noise, Scale
from engine.plain import along, assert_equal, assert_same_result, search, table
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from cvledger import SearchCV
from cvledger.core.errors import UserError
from cvledger.engine.cache import FitCache
from cvledger.engine.executors import cluster as on_dask
from cvledger.engine.executors.cluster import PackedJob

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


@contextmanager
def running(folder, module, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES"] = "1"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", f"distributed.cli.{module}", *local, *arguments]
    with subprocess.Popen(
        command, cwd=folder, env=environment, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
                    member.kill()


@contextmanager
def started(folder, workers, threads=1):
    file = ["--scheduler-file", str(folder / "scheduler.json")]
    with ExitStack() as stack:
        scheduler = stack.enter_context(running(folder, "dask_scheduler", "--port", "0", *file))
        if workers:
            sizes = ["--nworkers", str(workers), "--nthreads", str(threads)]
            stack.enter_context(running(folder, "dask_worker", *file, *sizes))
        client = stack.enter_context(
            distributed.Client(scheduler_file=file[1], timeout=90, set_as_default=False)
        )
        if workers:
            client.wait_for_workers(workers, timeout=120)
        yield client, scheduler


@pytest.fixture(scope="module")
def _cluster(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster"), workers=2) as (client, _):
        yield client


@pytest.fixture
def client(_cluster):
    _cluster.wait_for_workers(2, timeout=120)
    return _cluster


def assert_as_local(remote, model, points, **options):
    local = search(model, points, **options)
    assert remote.errors == local.errors == [None] * len(points)
    assert_same_result(remote, local)


def test_the_users_own_classes_run_without_their_files(client, tmp_path):
    with pytest.raises(ModuleNotFoundError):
        client.run(exec, "import engine.own", {})
    model = Pipeline([("scale", Scale()), ("clf", Model())])
    forest = RandomForestClassifier(random_state=0)
    points = [
        *along("clf__C", [0.1, 1]),
        *({"clf": forest, "clf__n_estimators": n} for n in (2, 3)),
    ]
    options = {"scheduler": client.scheduler.address, "cache": FitCache(tmp_path, gb=0.1)}
    assert_as_local(search(model, points, **options), model, points)
    assert search(model, points, **options).fitted == 2 * 3


def test_data_goes_to_each_worker_once_and_shared_work_stays_shared(client, tmp_path):
    def received():
        return sum(
            client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    X, y = table(rows=5000, columns=40)
    model = Pipeline([("scale", Scale(notes=str(tmp_path))), ("clf", Model(seconds=0.05))])
    before = received()
    search(model, along("clf__C", range(1, 17)), X, y, scheduler=client.scheduler.address)
    assert X.nbytes < received() - before < 1.3 * X.nbytes
    fits_by_worker = Counter(note.name.partition("-")[0] for note in tmp_path.iterdir())
    assert len(fits_by_worker) == 2
    assert fits_by_worker.total() <= 48 / 4


def test_the_pipeline_gives_the_same_figures_on_the_cluster(client, project, tmp_path):
    there = project.copy(tmp_path / "there").set(compute={"scheduler": client.scheduler.address})
    project.run()
    with distributed.get_task_stream(client) as tasks:
        there.run()
    assert tasks.data
    assert there.metrics == project.metrics


def test_searchcv_under_joblibs_backend(client, tmp_path):
    def hits(y, predicted):
        return np.sum(y == predicted)

    options = {"param_grid": {"C": [0.01, 1]}, "scoring": make_scorer(hits), "refit": False}
    with joblib.parallel_config(backend="dask", client=client):
        remote = SearchCV(Model(notes=str(tmp_path)), **options).fit(*table())
    assert_equal(remote, GridSearchCV(Model(), **options).fit(*table()))
    pids = {int(note.name.partition("-")[0]) for note in tmp_path.iterdir()}
    assert pids and pids <= set(client.run(os.getpid).values())


def test_searchcv_inside_the_clusters_own_tasks(client):
    # Dask's handshake fails if news of another task arrives with it, so each worker connects
    # while the cluster is idle, and keeps that client.
    for worker in client.nthreads():
        connect = lambda: distributed.get_client().status  # noqa: E731
        assert client.submit(connect, workers=[worker], pure=False, retries=3).result() == "running"
    grid = {"C": [0.1, 1]}
    with joblib.parallel_config(backend="dask", client=client):
        nested = cross_val_score(SearchCV(SVC(), grid, n_jobs=-1), *table(), n_jobs=-1)
    assert nested.tolist() == cross_val_score(GridSearchCV(SVC(), grid), *table()).tolist()


def test_an_interrupted_search_leaves_nothing_on_the_cluster(client):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search(Model(seconds=0.1), along("C", range(1, 9)), scheduler=client, progress=interrupt)
    client.submit(int).result()
    left = client.run_on_scheduler(lambda dask_scheduler: list(map(str, dask_scheduler.tasks)))
    assert not [name for name in left if name.startswith(("run_batch", PackedJob.__name__))]


def test_a_worker_killed_mid_search_changes_nothing(client):
    alive = list(client.run(os.getpid).values())
    victim = psutil.Process(alive[0])

    def kill(done, total):
        if done >= 4 and len(alive) == 2:
            alive.pop()
            victim.kill()

    model, points = Model(seconds=0.05), along("C", range(1, 9))
    remote = search(model, points, scheduler=client.scheduler.address, progress=kill)
    assert len(alive) == 1
    assert_as_local(remote, model, points)


def test_a_candidate_that_kills_its_workers_fails_alone(client):
    result = search(Model(), along("act", [None, "exit"]), cv=2, scheduler=client.scheduler.address)
    assert result.errors == [None, "Its worker process died each time that Dask ran it"]


def test_threads_of_one_worker_do_not_disturb_each_others_seeds(tmp_path):
    model = Pipeline([("noise", Noise()), ("clf", LogisticRegression())])
    points = along("clf__C", range(1, 7))
    with started(tmp_path, workers=1, threads=4) as (client, _):
        assert_as_local(search(model, points, scheduler=client.scheduler.address), model, points)


def test_a_cluster_without_workers_and_a_lost_scheduler_are_named(tmp_path, monkeypatch):
    with started(tmp_path, workers=0) as (client, scheduler):
        address = client.scheduler.address
        client.close()
        with monkeypatch.context() as patch, pytest.raises(UserError, match="no worker"):
            patch.setattr(on_dask, "_SECONDS_WITHOUT_WORKERS", 1)
            search(SVC(), [{}], scheduler=address)
        results = on_dask._results

        def lost_once_connected(*arguments):
            scheduler.kill()
            return results(*arguments)

        monkeypatch.setattr(on_dask, "_results", lost_once_connected)
        with pytest.raises(UserError, match="scheduler is up"):
            search(SVC(), [{}], scheduler=address)


def test_an_address_where_no_scheduler_answers(monkeypatch):
    monkeypatch.setattr(on_dask, "_CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="no Dask scheduler answers"):
            search(SVC(), [{}], scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
