"""After a fault, a rerun ends with true counts and leaves nothing half done."""

import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from projects import logistic, until
from servers import free_port, running

from cvledger.core.layout import STAGES

SLOW_CODE = """\
import os, pathlib, time
from sklearn.base import BaseEstimator, TransformerMixin


class Gated(TransformerMixin, BaseEstimator):
    def __init__(self, by=1.0):
        self.by = by

    def fit(self, X, y):
        with open(os.environ["FIT_LOG"], "a") as log:
            log.write(f"{self.by}\\n")
        while self.by >= float(os.environ["WAIT_FROM"]) and not pathlib.Path("go").exists():
            time.sleep(0.05)
        time.sleep(0.3 * (not pathlib.Path("go").exists()))
        return self

    def transform(self, X):
        return X * self.by / 20
"""


def assert_whole(project, *, tries, looks):
    kinds = [project.runs(kind) for kind in ("search", "candidate", "look")]
    assert [len(runs) for runs in kinds] == [1, tries, looks]
    assert {run.info.status for runs in kinds for run in runs} == {"FINISHED"}
    assert (project.metrics["pool_tries"], project.metrics["test_looks"]) == (tries, looks)


def processes_in(project):
    found = psutil.process_iter(["cwd", "status"])
    return [
        p for p in found if p.info["cwd"] == str(project.folder) and p.info["status"] != "zombie"
    ]


@pytest.fixture
def gated(project, tmp_path):
    """Twenty candidates, of which the eighth waits for a file named `go`."""
    (project / "src/gated.py").write_text(SLOW_CODE)
    steps = {"gate": {"_target_": "gated.Gated"}} | logistic()["logistic"]["steps"]
    model = {"logistic": {"steps": steps, "grid": {"gate__by": [*map(float, range(1, 21))]}}}
    project.environment |= {"FIT_LOG": str(tmp_path / "fits.log"), "WAIT_FROM": "8"}
    (tmp_path / "fits.log").touch()
    project.fits = lambda: (tmp_path / "fits.log").read_text().split()
    return project.set(model=model)


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda s: s.name)
def test_each_stage_survives_being_ended_at_any_moment(project, tmp_path, ending):
    project.set(test={"auto": True, "candidates": 2}, compute={"n_jobs": 2})
    project.set(model=logistic(*(n / 10 for n in range(1, 31))), diagnose="quick")
    calm, moments = project.copy(tmp_path / "calm"), random.Random(int(ending))
    options = {"cwd": project.folder, "env": project.environment, "stderr": subprocess.STDOUT}
    for stage in STAGES:
        start = time.monotonic()
        calm.shell("cvledger", "stage", stage)
        length = time.monotonic() - start
        # Most of a stage's writing comes after its imports.
        for share in sorted(moments.uniform(0.5, 1) for _ in range(3)):
            with running(["cvledger", "stage", stage], stdout=subprocess.DEVNULL, **options) as run:
                time.sleep(share * length)
                (os.killpg if ending == signal.SIGINT else os.kill)(run.pid, ending)
                run.wait()
                until(lambda: not processes_in(project))
            assert len(list(project.folder.glob("data/looks/[!.]*/"))) <= len(project.runs("look"))
        project.cvledger("stage", stage)
    assert project.metrics == calm.metrics
    assert_whole(project, tries=30, looks=2)


@pytest.mark.slow
def test_a_killed_search_fits_only_what_is_missing(gated):
    options = {"cwd": gated.folder, "env": gated.environment, "stdout": subprocess.DEVNULL}
    with running(["dvc", "repro"], **options):
        until(lambda: "8.0" in gated.fits())
    before = len(gated.fits())
    (gated / "go").touch()
    assert f"{before - 1} fits came from the cache" in gated.dvc("repro")  # One was cut off.
    assert before > 1
    assert_whole(gated, tries=20, looks=0)


def test_a_server_that_is_down_stops_the_run_before_any_fit(gated):
    gated.environment["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{free_port()}"
    assert "does not answer" in gated.run(ok=False)
    assert not gated.fits()
    assert not (gated / "data/prepared").exists()


@pytest.mark.slow
@pytest.mark.parametrize("during", ["fitting", "logging"])
def test_a_server_that_goes_down_loses_no_fit(gated, server, during):
    gated.environment["MLFLOW_TRACKING_URI"] = server.uri
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(gated.run, ok=False)
        until(lambda: "8.0" in gated.fits())
        if during == "logging":
            (gated / "go").touch()
            until(lambda: gated.runs("candidate"))
        server.close()
        (gated / "go").touch()
        assert server.uri in run.result().text.partition("Error: ")[2]
    server.start()
    assert "100 fits came from the cache" in gated.run()
    assert_whole(gated, tries=20, looks=0)


def test_a_full_disk_gets_a_message_and_the_rerun_completes(project):
    project.run(until="split")
    # A limit on the size of files fails writes as a full disk does, and needs no privileges.
    done = project.shell("sh", "-c", "ulimit -f 4; cvledger stage grid-search", ok=False)
    assert "Error: " in done
    project.run()
    assert_whole(project, tries=2, looks=0)
