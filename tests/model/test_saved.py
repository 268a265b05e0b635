"""A saved model gives the same predictions by every route, and runs its own code."""

import importlib
import io
import json
import sys
import zipfile

import joblib
import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import requests
from mlflow.exceptions import MlflowException
from projects import Project
from servers import free_port, running, wait_for
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from cvledger.config.objects import instantiate
from cvledger.config.schema import DataConfig
from cvledger.data.prepare import prepare
from cvledger.model.export import save_model
from cvledger.model.features import FillNumbers, table_features
from cvledger.model.saved import load_model
from cvledger.model.winner import Winner

HEADER = "Wall  type ,zip,flag,day,floors,note,y\n"
KINDS = {"zip": "category", "floors": "category", "note": "text"}


def rows(count):
    """Return a CSV file's lines, and their targets. pandas changes some cells of every column."""
    levels = [
        {"None": 100, "Brick": 0, "Stone": 10},
        {"00501": 7, "01234": 0, "90210": 3},
        {"TRUE": 20, "FALSE": 0, "": 5},
        {"20240131": 0, "20240229": 0, "20240330": 0},
        {"1": 0, "2": 40, "": 9},
        {"N/A": 0, "red roof": 2, "blue door": 4},
    ]
    random = np.random.default_rng(0)
    cells = [[random.choice(list(column)) for column in levels] for _ in range(count)]
    y = [sum(column[cell] for column, cell in zip(levels, row, strict=True)) for row in cells]
    return [",".join([*row, f"{value}\n"]) for row, value in zip(cells, y, strict=True)], y


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    (file := tmp_path_factory.mktemp("table") / "table.csv").write_text(
        HEADER + "".join(rows(200)[0])
    )
    return prepare(DataConfig(path=file, target="y", columns={**KINDS, "day": "date"})).table


def save(folder, table, *first, modules=()):
    features = table_features(table.schema.features, dense=True)
    estimator = make_pipeline(features, *first, LinearRegression()).fit(table.X, table.y)
    winner = Winner(estimator, table.schema, None, "linear", "200 rows")
    save_model(folder, winner, table.X.head(), list(modules))
    return folder


@pytest.fixture(scope="module")
def saved(table, tmp_path_factory):
    return save(tmp_path_factory.mktemp("saved") / "model", table)


def batches():
    """Yield CSV texts and their targets. pandas types a column by the rows that it is given."""
    lines, y = rows(30)
    yield HEADER + "".join(lines), y
    yield from ((HEADER.upper() + lines[n], y[n : n + 1]) for n in range(6))


def test_the_command_and_a_frame_from_pandas_give_the_right_values(saved, tmp_path):
    model = mlflow.pyfunc.load_model(str(saved))
    for text, y in batches():
        found = model.predict(pd.read_csv(io.StringIO(text)))
        np.testing.assert_allclose(found["prediction"], y, atol=1e-6)
    text, y = next(batches())
    (tmp_path / "new.csv").write_text(text)
    Project(tmp_path).cvledger("predict", "new.csv", "-o", "out.csv", "--model", saved)
    out = pd.read_csv(tmp_path / "out.csv")
    assert list(out) == ["prediction"]
    np.testing.assert_allclose(out["prediction"], y, atol=1e-6)
    with pytest.raises(MlflowException, match="needs 'zip'"):
        model.predict(pd.read_csv(tmp_path / "new.csv").drop(columns="zip"))


@pytest.mark.slow
def test_the_server_gives_the_right_values_for_csv_and_json(saved):
    port = free_port()
    command = ["mlflow", "models", "serve", "-m", saved, "-p", port, "-h", "127.0.0.1"]

    def post(body, kind):
        url = f"http://127.0.0.1:{port}/invocations"
        return requests.post(url, data=body, headers={"Content-Type": kind}, timeout=60)

    with running([*command, "--env-manager", "local"]) as server:
        wait_for(f"http://127.0.0.1:{port}/ping", server)
        for text, y in batches():
            frame = pd.read_csv(io.StringIO(text))
            records = json.loads(frame.to_json(orient="records"))
            bodies = [
                {"dataframe_split": json.loads(frame.to_json(orient="split"))},
                {"dataframe_records": records},
                {"instances": records},
                {"inputs": records},
                {"inputs": {name: [row[name] for row in records] for name in frame}},
                *([{"inputs": records[0]}] if len(records) == 1 else []),
            ]
            answers = [post(json.dumps(body), "application/json") for body in bodies]
            for answer in (post(text, "text/csv"), *answers):
                assert answer.ok, (answer.request.body[:100], answer.text)
                found = pd.DataFrame(answer.json()["predictions"])
                np.testing.assert_allclose(found["prediction"], y, atol=1e-6)
        refusal = post("zip\n501\n", "text/csv")
        assert refusal.status_code == 400
        assert "The model needs" in refusal.json()["message"]


OWN = {
    "mine/__init__.py": "",
    "mine/late.py": "POWER = {number}\n",
    "mine/shift.txt": "{number}",
    "mine/unrelated.txt": "Not packed.",
    "helpers/scale.py": "def factor():\n    return {number} + 1\n",
    "mine/steps.py": """\
from pathlib import Path

import helpers.scale
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer

SHIFT = int(Path(__file__).with_name("shift.txt").read_text())


def shifted(X, times):
    from . import late

    return X * times * 2**late.POWER + SHIFT


def scaler():
    def scale(X):
        from mine.late import POWER

        return X * helpers.scale.factor() + POWER

    return ColumnTransformer([("all", FunctionTransformer(scale), slice(0, 99))], n_jobs=2)
""",
}


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    """A function that writes one version of the user's modules, in place of any imported one."""

    def forget():
        for name in [name for name in sys.modules if name.split(".")[0] in ("mine", "helpers")]:
            del sys.modules[name]

    def write(number):
        forget()
        for name, text in OWN.items():
            (file := tmp_path / str(number) / "src" / name).parent.mkdir(
                parents=True, exist_ok=True
            )
            file.write_text(text.format(number=number))
        monkeypatch.setattr(sys, "path", [str(tmp_path / str(number) / "src"), *path])

    path = list(sys.path)
    yield write
    forget()


def test_each_model_runs_its_own_code_and_leaves_the_callers_alone(table, own_code, tmp_path):
    shifted = {"_target_": "mine.steps.shifted", "_partial_": True, "times": 3}
    specs = [
        {"_target_": "sklearn.preprocessing.FunctionTransformer", "func": shifted},
        {"_target_": "mine.steps.scaler"},
    ]
    for number in (1, 2):
        own_code(number)
        with joblib.parallel_config(backend="threading"):
            save(tmp_path / f"model{number}", table, *instantiate(specs, "steps"))
    own_code(3)
    mine, path = importlib.import_module("mine.steps"), list(sys.path)

    by_mlflow = [mlflow.pyfunc.load_model(str(tmp_path / f"model{n}")) for n in (1, 2)]
    by_cvledger = [load_model(tmp_path / f"model{n}") for n in (1, 2)]
    with zipfile.ZipFile(code := tmp_path / "model1/data/winner/code.zip") as archive:
        assert "mine/unrelated.txt" not in archive.namelist()
    assert b"hydra" not in code.with_name("estimator.pkl").read_bytes()
    code.unlink()
    for model in (*by_mlflow, *by_cvledger):
        np.testing.assert_allclose(model.predict(table.X)["prediction"], table.y, atol=1e-6)
    np.testing.assert_allclose(by_cvledger[0].outputs(table.X)["label"], table.y, atol=1e-6)
    assert sys.path == path
    assert sys.modules["mine.steps"] is mine
    assert mine.shifted(1, 1) == 11


def test_a_model_runs_the_cvledger_that_saved_it(saved, table, monkeypatch):
    monkeypatch.setattr("cvledger.model.features.FillNumbers.transform", None)
    monkeypatch.setattr("cvledger.data.reading.conform.read_features", None)
    for model in (load_model(saved), mlflow.pyfunc.load_model(str(saved))):
        np.testing.assert_allclose(model.predict(table.X)["prediction"], table.y, atol=1e-6)


def test_the_projects_own_model_is_a_plain_estimator(saved, table):
    winner = Winner.load(saved)
    assert type(winner.estimator[0]["dates"]["fill"]) is FillNumbers
    np.testing.assert_allclose(winner.outputs(table.X)["label"], table.y, atol=1e-6)


def test_a_model_carries_only_what_predicting_needs(saved):
    with zipfile.ZipFile(saved / "data/winner/code.zip") as archive:
        folders = {part for name in archive.namelist() for part in name.split("/")[:-1]}
    assert not folders & {"executors", "ledger", "config", "api", "report", "inference", "cli"}
    needs = (saved / "requirements.txt").read_text()
    assert not any(name in needs for name in ("hydra", "dvc", "pydantic", "psutil", "cvledger"))
