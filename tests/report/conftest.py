"""Finished projects, one for each kind of report."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest
from projects import logistic, table

from cvledger.core.chart import Chart, Series

MARKUP = '</script><img src=x onerror="window.obeyed=1">|*a*'


class Page(HTMLParser):
    """A report's tags, its text by section, and the cells of its tables by their class."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.sections, self.tables = html, [], {}, {}
        self._section = self._rows = self._cell = None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        if tag in ("header", "section", "script"):
            self._section = attributes.get("id")
        elif tag == "table":
            self._rows = self.tables.setdefault(attributes["class"].split()[-1], [])
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th"):
            self._rows[-1].append("")
            self._cell = self._rows[-1]
        if tag != "wbr":
            self.handle_data(" ")

    def handle_endtag(self, tag):
        self._cell = None if tag in ("tr", "table") else self._cell
        self.handle_data(" ")

    def handle_data(self, data):
        self.sections[self._section] = self.sections.get(self._section, "") + data
        if self._cell:
            self._cell[-1] += data

    def __getitem__(self, section):
        return " ".join(self.sections[section].split())

    def table(self, name):
        return [[" ".join(cell.split()) for cell in row] for row in self.tables[name]]


@pytest.fixture(scope="session")
def parse():
    return Page


@pytest.fixture(scope="session")
def read():
    return lambda project: Page((project / "reports/report.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def start(new_project, tmp_path_factory):
    def start(frame, **sections):
        project = new_project(tmp_path_factory.mktemp("report") / "project")
        project.save(frame)
        return project.set(**sections)

    return start


@pytest.fixture(scope="session")
def binary(start):
    """Markup in every name, two families, a failed fit, a threshold, a test curve and studies."""
    frame = table(400).rename(columns={"y": f"y{MARKUP}"}).replace({"yes": f"yes{MARKUP}"})
    model = logistic(-1.0, 0.001, 0.01, 0.1, 1.0) | {
        "dummy": {
            "steps": {"clf": {"_target_": "sklearn.dummy.DummyClassifier"}},
            "grid": {"clf__constant": [MARKUP, "plain"]},
        }
    }
    project = start(
        frame,
        data={"target": f"y{MARKUP}", "positive": f"yes{MARKUP}"},
        model=model,
        search={"metric": "neg_log_loss"},
        decision={"threshold": 0.7},
        test={"auto": True, "candidates": "C", "budget": 4},
    )
    project.run(until="test-evaluate")
    lines = [{"name": MARKUP, "x": [10, 100], "y": [0.25, 0.5], "low": [0, 0], "high": [1, 1]}]
    rows = [{"name": name, "x": [MARKUP, "age"], "y": [-0.125, 0.75]} for name in "ab"]
    charts = [
        Chart(MARKUP, MARKUP, "up", [Series(**s, kind=kind) for s in series], log_x=True).to_json()
        for kind, series in (("lines", lines), ("bars", rows), ("points", rows))
    ]
    studies = [
        {"name": "s", "title": MARKUP, "question": "Why?", "conclusion": f"So {n}.", "chart": chart}
        for n, chart in enumerate([*charts, None])
    ]
    (project / "data/studies.json").write_text(json.dumps(studies))
    project.cvledger("stage", "report")
    return project


@pytest.fixture(scope="session")
def regression(start):
    """Leave-one-out, whose R² is scored on the pooled predictions."""
    frame = table(50).assign(y=lambda rows: 1000 * rows["x0"] + 300 * rows["x1"] ** 2)
    ridge = {"_target_": "sklearn.linear_model.Ridge"}
    project = start(
        frame,
        model={"ridge": {"steps": {"clf": ridge}, "grid": {"clf__alpha": [10.0, 1000.0]}}},
        cv="leave_one_out",
        search={"metric": "r2"},
        test={"auto": True},
    )
    project.run()
    return project


@pytest.fixture(scope="session")
def multiclass(start):
    frame = table(300)
    frame["y"] = np.array(list("abc"))[np.digitize(frame["x0"] + frame["x1"] ** 2, [0.3, 1.3])]
    project = start(frame, model=logistic(1.0), test={"auto": True})
    project.run()
    return project


@pytest.fixture(scope="session")
def withheld(start):
    """Three searches: one on a holdout, one with a look at its runner-up too, and a sealed one."""
    project = start(table(400), cv="holdout", model=logistic(3.0))
    project.run(until="grid-search")
    project.set(
        cv="stratified_kfold", model=logistic(1e-4, 1e-3), search={"metric": "neg_log_loss"}
    )
    project.set(test={"auto": True, "candidates": 2}).run(until="test-evaluate")
    project.set(model=logistic(1e-4, 1e-3, 1.0), test={"auto": False, "candidates": 3}).run()
    return project
