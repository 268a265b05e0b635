"""A notebook, an Optuna study, a file from outside and the pipeline meet in one audit."""

import os
from unittest import mock

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient
from projects import table

CELLS = [
    """
import optuna
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from cvledger import Project

class Cube(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self
    def transform(self, X):
        return X**3

project = Project()
project.evaluate(LogisticRegression(C=1.0))  # The pipeline tries this one too.
project.evaluate(make_pipeline(Cube(), LogisticRegression()))
""",
    """
def objective(trial):
    model = LogisticRegression(C=trial.suggest_float("C", 1e-3, 0.5, log=True))
    return project.evaluate(model).score

study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=12, n_jobs=2)
project.leaderboard()
""",
    "project",
]


@pytest.mark.slow
def test_every_door_leads_to_one_audit(project):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    as_jupyter_does = {"JPY_SESSION_NAME": str(project / "explore.ipynb")}
    with mock.patch.dict(os.environ, project.environment | as_jupyter_does, clear=True):
        NotebookClient(notebook, resources={"metadata": {"path": project.folder}}).execute()
    shown = [cell.outputs[-1].data["text/html"] for cell in notebook.cells]
    assert "Corrected" in shown[0] and "explore.ipynb" in shown[1] and "14 tries" in shown[2]

    project.shell("cvledger", "folds", "-o", "folds.csv")
    folds = pd.read_csv(project / "folds.csv")
    folds["prediction"] = table()["x0"][folds["id"]].to_numpy() + folds["id"] % 3
    folds.to_csv(project / "from_r.csv", index=False)
    project.shell("cvledger", "record", "from_r.csv", "--name", "glm")
    project.dvc("repro")

    audit = project.audit()
    assert [(one["source"], one["new_tries"]) for one in audit["searches"]] == [
        ("explore.ipynb", 14),
        ("from_r.csv", 1),
        ("", 1),
    ]
    for figures in (audit, project.metrics):
        assert [figures[f"pool_{key}"] for key in ("searches", "tries", "left_out")] == [3, 16, 0]
    for text in (project.cvledger("audit").text, (project / "reports/report.html").read_text()):
        assert "explore.ipynb" in text and "from_r.csv" in text
    done = project.cvledger("promote", "Cube > LogisticRegression", ok=False)
    assert "Cube" in done and "src/" in done
