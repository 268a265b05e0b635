"""What the ledger costs someone who tunes from Python."""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import optuna
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.pipeline.scratch import Scratch
from benchmarks.speed.timing import Row, measure
from benchmarks.speed.workloads import synthetic
from cvledger import Project

SPACES: dict[str, Callable[[Any], Any]] = {
    "logistic regression": lambda trial: make_pipeline(
        StandardScaler(), LogisticRegression(C=trial.suggest_float("C", 1e-3, 10, log=True))
    ),
    "a small forest": lambda trial: RandomForestClassifier(
        5,
        max_depth=trial.suggest_int("depth", 2, 8),
        max_features=trial.suggest_float("features", 0.1, 0.5),
        random_state=0,
    ),
    "LightGBM": lambda trial: LGBMClassifier(
        n_estimators=20,
        num_leaves=trial.suggest_int("leaves", 4, 16),
        learning_rate=trial.suggest_float("rate", 0.03, 0.3, log=True),
        verbose=-1,
    ),
}


def _scratch(rows: int, folder: Path) -> Scratch:
    """Return a project with this many training rows."""
    X, y = synthetic(rows * 5 // 4, 15)
    return Scratch.on(pd.DataFrame(X.round(4)).add_prefix("x").assign(y=y), folder)


def _recording(project: Project) -> Iterator[Row]:
    """Time `record`, which fits nothing: reading, scoring, checking and storing one try."""
    random, seconds = np.random.default_rng(0), []
    for number in range(2010):
        predictions, start = random.random(1000), time.perf_counter()
        project.record(predictions, f"guess {number}")
        seconds.append(time.perf_counter() - start)
    early, late = median(seconds[10:30]), median(seconds[-20:])
    yield Row("Recording a try on 1,000 rows", "try 20", 1000 * early, 30, " ms", at_most=True)
    yield Row("Try 2,000 over try 20", f"{1000 * late:.0f} ms", late / early, 1.5, at_most=True)
    for call in ("audit", "leaderboard", "report"):
        yield Row(
            f"`project.{call}()`", "2,010 tries", measure(getattr(project, call)).wall, unit=" s"
        )


def _study(score: Callable[[Any], float], space: Callable[[Any], Any]) -> float:
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    return measure(lambda: study.optimize(lambda trial: score(space(trial)), n_trials=100)).wall


def _studies(project: Project) -> Iterator[Row]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    X, y, options = project.X, project.y, {"cv": project.folds, "scoring": project.metric}
    for name, space in SPACES.items():
        ours = _study(lambda model: project.evaluate(model).score, space)
        plain = _study(lambda model: cross_val_score(model, X, y, **options).mean(), space)
        work = f"100 Optuna trials of {name}: `evaluate` over `cross_val_score`"
        yield Row(work, f"{ours:.1f} s against {plain:.1f} s", ours / plain, 1, at_most=True)


def _opening(scratch: Scratch) -> Iterator[Row]:
    scripts = "from cvledger import Project; Project().X", "import sklearn, mlflow"
    rounds = [[scratch.time(sys.executable, "-c", code) for code in scripts] for _ in range(3)]
    ours, plain = map(median, zip(*rounds, strict=True))
    work = "Importing, opening a project and reading `X`, over importing scikit-learn and MLflow"
    yield Row(work, f"{ours:.1f} s against {plain:.1f} s", ours / plain, 2, at_most=True)


def project_calls(folder: Path) -> Iterator[Row]:
    scratch = _scratch(1000, folder / "studies")
    yield from _opening(scratch)
    yield from _studies(Project(scratch.folder))
    yield from _recording(Project(_scratch(1000, folder / "recording").folder))
