"""The targets that hold for the pipeline as a whole."""

import gzip
import json
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV

from benchmarks.pipeline.scratch import Scratch
from benchmarks.speed import workloads
from benchmarks.speed.timing import Row, measure, peak_memory

# Searches made in one process, which saves starting each of them.
_MORE_SEARCHES = """
from cvledger.core import layout
from cvledger.pipeline import grid_search
layout.enter_project()
settings = layout.SETTINGS / "cv.yaml"
text = settings.read_text()
for seed in range(1, 200):
    settings.write_text(text.replace("seed: 0", f"seed: {seed}"))
    grid_search.run()
"""


def _table(rows: int, columns: int) -> pd.DataFrame:
    X, y = workloads.synthetic(rows, columns)
    return pd.DataFrame(X.round(4)).add_prefix("x").assign(y=y)


def _values(count: int) -> list[float]:
    return np.logspace(-3, 2, count).tolist()


def imdb(data: Path, folder: Path) -> Iterator[Row]:
    if not (file := data / "imdb_master.csv.gz").exists():
        return
    workload, ours, plain = workloads.imdb(file), [], []
    for turn in range(3):
        project = Scratch(folder / str(turn))
        Scratch(workloads.CHECKOUT).run("git", "clone", "-q", ".", str(project.folder))
        (project.folder / "data/raw" / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
        project.edit("conf/config.yaml", "experiment: null", "experiment: imdb_optimism")
        project.edit("conf/config.yaml", "diagnose: quick", "diagnose: none")
        ours.append(project.time("dvc", "repro"))
        plain.append(measure(lambda: workload.run(GridSearchCV)).wall)
        assert round(project.metrics["test"], 4) == 0.7672
    detail = f"{median(ours):.1f} s against {median(plain):.1f} s"
    work = "Cold `dvc repro` of the IMDB experiment, over `GridSearchCV.fit` alone"
    yield Row(work, detail, median(ours) / median(plain), 0.5, at_most=True)


def audit(folder: Path) -> Iterator[Row]:
    project = Scratch.on(_table(625, 10), folder)
    project.search_logistic(_values(50))
    project.run("dvc", "repro")
    one = median(project.time("cvledger", "audit") for _ in range(3))
    project.run(sys.executable, "-c", _MORE_SEARCHES)
    many = median(project.time("cvledger", "audit") for _ in range(3))
    found = json.loads(project.run("cvledger", "audit", "--json"))
    assert (found["pool_searches"], found["pool_tries"], found["pool_left_out"]) == (200, 10_000, 0)
    work = "`cvledger audit` with 200 searches of 50 candidates on 500 rows, over one search"
    yield Row(work, f"{many:.1f} s against {one:.1f} s", many / one, 5, at_most=True)


def million(folder: Path) -> Iterator[Row]:
    for rows in (100_000, 1_000_000):
        project = Scratch.on(_table(rows, 50), folder / str(rows))
        project.search_logistic(_values(20), cv="auto")
        project.edit("conf/config.yaml", "diagnose: none", "diagnose: quick")
        project.edit("conf/config.yaml", "test: sealed", "test: auto")
        idle, _ = peak_memory(lambda project=project: project.run("sleep", "0.5"), every=0.1)
        peak, seconds = peak_memory(lambda project=project: project.time("dvc", "repro"), every=0.2)
        work = f"Peak memory of `dvc repro`: {rows:,} rows by 50 columns, 20 candidates"
        target = 4 if rows == 1_000_000 else None
        yield Row(work, f"{seconds:.0f} s", (peak - idle) / 1e9, target, " GB", at_most=True)
        shutil.rmtree(project.folder.parent)


def candidates(folder: Path) -> Iterator[Row]:
    for count in (1_000, 10_000):
        project = Scratch.on(_table(625, 10), folder / str(count))
        project.search_logistic([1.0])
        axis = f"{{from: 0.001, to: 100.0, count: {count}, log: true}}"
        project.edit("conf/model/logistic.yaml", "\n    - 1.0", f" {axis}")
        seconds = project.time("dvc", "repro")
        with closing(sqlite3.connect(project.folder / "mlflow.db")) as store:
            (logged,) = store.execute(
                "SELECT count(*) FROM tags WHERE value = 'candidate'"
            ).fetchone()
        size = (project.folder / "reports/report.html").stat().st_size / 1e6
        detail = f"{seconds:.0f} s; the report has {size:.1f} MB"
        yield Row(f"Runs logged of {count:,} candidates on 500 rows", detail, logged, count, "")
