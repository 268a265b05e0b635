"""Using the winner: through `predict`, through MLflow's loader, and served."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import requests
from projects import OWN_CODE, OWN_FAMILY, table
from servers import free_port, running, wait_for

from cvledger.data.table import read_table


@pytest.fixture(scope="module")
def trained(new_project, tmp_path_factory):
    project = new_project(tmp_path_factory.mktemp("trained") / "project")
    frame = table().assign(key=[f"k{n}" for n in range(200)])
    project.save(frame.assign(y=frame["y"].map({"yes": "Gone Away", "no": "=stay"})))
    (project / "src/mine.py").write_text(OWN_CODE)
    (project / "conf/model/plain.yaml").write_text(OWN_FAMILY)
    project.run(until="compose")
    project.set(data={"id": ["key"]}).run()
    new = table(30, seed=8).drop(columns="y").assign(key=[f"=1+{n}" for n in range(30)])
    new.assign(x3=new["x3"].round().astype(int)).to_csv(project / "new.csv", index=False)
    project.cvledger("predict", "new.csv", "-o", "expected.parquet")
    return project


def test_new_rows_may_be_saved_another_way(trained):
    new = pd.read_csv(trained / "new.csv").iloc[:, ::-1].rename(columns=str.upper)
    new.to_csv(trained / "other.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    trained.cvledger("predict", "other.csv", "-o", "other.parquet")
    expected = pd.read_parquet(trained / "expected.parquet")
    found = pd.read_parquet(trained / "other.parquet")
    pd.testing.assert_frame_equal(found.rename(columns={"KEY": "key"}), expected)
    assert set(expected["prediction"]) == {"Gone Away", "=stay"}
    assert list(expected["key"]) == list(new["KEY"])


def test_text_in_the_csv_is_no_formula(trained):
    trained.cvledger("predict", "new.csv", "-o", "out.csv")
    out = pd.read_csv(trained / "out.csv")
    assert not out[["key", "prediction"]].stack().str.startswith("=").any()


def test_a_missing_column_is_named_and_no_input_is_overwritten(trained):
    pd.read_csv(trained / "new.csv").drop(columns="x2").to_csv(trained / "less.csv", index=False)
    assert "x2" in trained.cvledger("predict", "less.csv", "-o", "never.csv", ok=False)
    assert not (trained / "never.csv").exists()
    for target in ("new.csv", "data/raw/table.csv"):
        assert "holds your data" in trained.cvledger("predict", "new.csv", "-o", target, ok=False)


def test_rows_are_marked_and_the_audit_shows_that_test_rows_were_predicted(trained):
    assert set(pd.read_parquet(trained / "expected.parquet")["split"]) == {"new"}
    assert trained.audit()["test_rows_predicted"] == []
    trained.cvledger("predict", "data/raw/table.csv", "-o", "all.csv")
    marked = pd.read_csv(trained / "all.csv", index_col="key")["split"]
    test = read_table(trained / "data/split/test.parquet", labels=False)
    assert set(marked.index[marked == "test"]) == set(test.index)
    assert (marked == "training").sum() == 200 - len(test)
    audit = trained.audit()
    assert (len(audit["test_rows_predicted"]), audit["test_looks"]) == (1, 0)
    assert "Predictions of test rows" in trained.cvledger("audit")


def agrees(found, trained):
    expected = pd.read_parquet(trained / "expected.parquet").drop(columns=["key", "split"])
    assert list(found["prediction"]) == list(expected["prediction"])
    np.testing.assert_allclose(found[expected.columns[1:]], expected.iloc[:, 1:])


@pytest.mark.slow
def test_the_logged_model_loads_with_its_own_requirements_alone(trained, tmp_path):
    python = tmp_path / "env/bin/python"
    trained.shell("uv", "venv", "-q", "--python", sys.executable, tmp_path / "env")
    needs = trained / "models/winner/requirements.txt"
    trained.shell("uv", "pip", "install", "-q", "--python", python, "-r", needs)
    script = f"""
import importlib.util, mlflow, pandas
assert not any(map(importlib.util.find_spec, ["dvc", "hydra", "cvledger", "mine"]))
mlflow.set_tracking_uri("{trained.uri}")
model = mlflow.pyfunc.load_model("runs:/{trained.runs("search")[0].info.run_id}/model")
assert list(model.metadata.metadata["features"]) == ["x0", "x1", "x2", "x3"]
model.predict(pandas.read_csv("new.csv")).to_parquet("loaded.parquet")
"""
    trained.shell(python, "-I", "-c", script)
    agrees(pd.read_parquet(trained / "loaded.parquet"), trained)


@pytest.mark.slow
def test_the_served_model_gives_the_same_answers(trained):
    port = free_port()
    command = ["mlflow", "models", "serve", "-m", trained / "models/winner", "-p", port]
    with running([*command, "-h", "127.0.0.1", "--env-manager", "local"]) as server:
        wait_for(f"http://127.0.0.1:{port}/ping", server)
        rows = json.loads(pd.read_csv(trained / "new.csv").to_json(orient="records"))
        url = f"http://127.0.0.1:{port}/invocations"
        answer = requests.post(url, json={"dataframe_records": rows}, timeout=60)
        assert answer.ok, answer.text
        agrees(pd.DataFrame(answer.json()["predictions"]), trained)
