"""Projects for tests, driven as users drive them.

`dvc` and `shell` start real processes. `cvledger` and `run` go through the same command line in a
child of a process that has the libraries loaded, which saves their import at each stage.
"""

import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from omegaconf import OmegaConf

from cvledger.cli import main
from cvledger.core.layout import STAGES

CHECKOUT = Path(__file__).parents[1]
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        "cvledger.pipeline.compose",
        "cvledger.pipeline.split",
        "cvledger.pipeline.grid_search",
        "cvledger.pipeline.test_evaluate",
        "cvledger.pipeline.report",
        "cvledger.model.export",
        "mlflow.store.tracking.sqlalchemy_store",
        "sklearn.ensemble",
        "dvc.repo",
    ]
)
ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    **dict.fromkeys(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"], "tests"),
    **dict.fromkeys(["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"], "tests@example.invalid"),
}
OWN_CODE = """\
from sklearn.base import BaseEstimator, TransformerMixin

FIRST = 0


class Columns(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.names_ = sorted(X.columns)[FIRST:]
        return self

    def transform(self, X):
        return X[self.names_].to_numpy(float)
"""
OWN_FAMILY = """\
mine:
  steps:
    columns: {_target_: mine.Columns}
    clf: {_target_: sklearn.linear_model.LogisticRegression}
  grid:
    clf__C: [0.1, 1.0]
"""


def logistic(*values, family="logistic"):
    """Return the `model` section for one plain family with these values of C."""
    steps = {"clf": {"_target_": "sklearn.linear_model.LogisticRegression"}}
    return {family: {"steps": steps, "grid": {"clf__C": list(values)}}}


def table(rows=200, *, signal=1.0, columns=4, seed=0):
    """Return numbers x0, x1, ... and a label y of yes and no, which x0 predicts by `signal`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, columns)).round(4)).add_prefix("x")
    frame["y"] = np.where(signal * frame["x0"] + random.normal(size=rows) > 0, "yes", "no")
    return frame


def until(condition, seconds=120):
    """Return the condition's first true value. The limit only keeps a fault from hanging."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.05)
    return value


@dataclass
class Done:
    code: int
    text: str  # standard output and error together

    def __contains__(self, part):
        return part in self.text


def ran(done):
    return re.findall(r"Running stage '([\w-]+)'", done.text)


def _in_child(folder, arguments, environment, log):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with Path(log).open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.argv = ["cvledger", *arguments]
    main()


class Project:
    def __init__(self, folder, **environment):
        self.folder = Path(folder)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("MLFLOW_TRACKING")}
        self.environment = {**inherited, **ENVIRONMENT, **environment}

    def __truediv__(self, name):
        return self.folder / name

    def _checked(self, done, ok):
        assert ok is None or (done.code == 0) == ok, done.text
        assert "Traceback" not in done, done.text
        return done

    def shell(self, *command, ok=True):
        done = subprocess.run(
            [*map(str, command)],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        return self._checked(Done(done.returncode, done.stdout), ok)

    def dvc(self, *arguments, ok=True):
        return self.shell("dvc", *arguments, ok=ok)

    def wait_for_queue(self):
        """Wait until DVC's workers have run their queue and left."""
        until(
            lambda: (
                "0 active, 0 idle" in (status := self.dvc("queue", "status"))
                and "Queued" not in status
            ),
            600,
        )
        assert "Failed" not in self.dvc("queue", "status")

    def commit(self, message="Work"):
        self.shell("git", "add", "-A")
        self.shell("git", "commit", "-q", "--allow-empty", "-m", message)

    def cvledger(self, *arguments, ok=True):
        with tempfile.NamedTemporaryFile() as log:
            given = (self.folder, [*map(str, arguments)], self.environment, log.name)
            child = FORKS.Process(target=_in_child, args=given)
            child.start()
            child.join()
            return self._checked(Done(child.exitcode, Path(log.name).read_text()), ok)

    def copy(self, folder):
        shutil.copytree(self.folder, folder, symlinks=True)
        return Project(folder)

    def run(self, *, ok=True, until="report"):
        """Run the stages in order, without DVC."""
        text = ""
        for stage in STAGES[: STAGES.index(until) + 1]:
            done = self.cvledger("stage", stage, ok=None)
            text += done.text
            if done.code:
                break
        return self._checked(Done(done.code, text), ok)

    def set(self, **sections):
        """Edit params.yaml by hand. Sections are merged, but `model` and options replace."""
        params = OmegaConf.load(self / "params.yaml")
        for name, section in sections.items():
            if name == "model" or isinstance(section, str):
                del params[name]
        OmegaConf.save(OmegaConf.merge(params, sections), self / "params.yaml")
        return self

    def edit(self, name, old, new):
        text = (self / name).read_text()
        assert old in text, text
        (self / name).write_text(text.replace(old, new, 1))

    def save(self, frame, name="table.csv"):
        path = self / "data/raw" / name
        path.unlink(missing_ok=True)
        frame.to_csv(path, index=False)

    @property
    def metrics(self):
        return json.loads((self / "reports/metrics.json").read_text())

    @property
    def candidates(self):
        return pd.read_csv(self / "reports/candidates.csv")

    @property
    def uri(self):
        return self.environment.get("MLFLOW_TRACKING_URI", f"sqlite:///{self / 'mlflow.db'}")

    @property
    def client(self):
        from mlflow import MlflowClient

        return MlflowClient(self.uri)

    def runs(self, kind):
        client = self.client
        experiments = [found.experiment_id for found in client.search_experiments(view_type=3)]
        wanted = f"tags.`cvledger.kind` = '{kind}'"
        return client.search_runs(experiments, wanted, run_view_type=3, max_results=50_000)

    def audit(self, *arguments):
        return json.loads(self.cvledger("audit", "--json", *arguments).text)


def fresh_checkout(folder):
    """Return a repository with this checkout's tracked files as they are now, and no outputs."""
    project = Project(folder)
    for name in Project(CHECKOUT).shell("git", "ls-files").text.splitlines():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, project / name)
    project.shell("git", "init", "-q", "-b", "main")
    project.commit()
    return project
