"""What any version has stored opens whole in this one."""

import json
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from projects import Project, logistic

from cvledger.ledger.records import FORMAT
from cvledger.model import winner

COUNTS = ["pool_searches", "pool_tries", "pool_left_out", "test_looks", "test_rows", "winner"]


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"format_{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    project = Project(tmp_path)
    project.shell("git", "init", "-q")
    project.commit()
    return project


def test_its_history_and_its_model_are_as_they_were(stored):
    then, now = json.loads((stored / "audit.json").read_text()), stored.audit()
    for key in COUNTS:
        assert now[key] == then[key]
    for key in ("searches", "looks"):
        for old, new in zip(then[key], now[key], strict=True):
            assert old.items() <= new.items()
    assert (now["cv_best"], now["test"]) == pytest.approx((then["cv_best"], then["test"]))
    assert now["cv_corrected"] == pytest.approx(then["cv_corrected"], abs=0.02)
    stored.cvledger("predict", "data/raw/table.csv", "-o", "again.csv")
    before, again = (pd.read_csv(stored / name) for name in ("predictions.csv", "again.csv"))
    pd.testing.assert_frame_equal(again[before.columns], before)
    assert (again["split"] == "test").sum() == then["test_rows"]


@pytest.mark.slow
@pytest.mark.parametrize("first", ["", "import cvledger.model.features"])
def test_its_model_opens_in_mlflow_with_its_own_code(stored, first):
    script = f"""{first}
import sys, mlflow.pyfunc, pandas as pd
model = mlflow.pyfunc.load_model("models/winner")
rows = pd.read_csv("data/raw/table.csv", keep_default_na=False)
model.predict(rows).to_csv("out.csv", index=False)
assert any("code.zip" in str(vars(m).get("__file__")) for m in list(sys.modules.values()))
"""
    stored.shell(sys.executable, "-c", script)
    before, again = (pd.read_csv(stored / name) for name in ("predictions.csv", "out.csv"))
    pd.testing.assert_frame_equal(again, before[again.columns])


def test_its_project_runs_and_its_tries_and_looks_still_count(stored):
    then = stored.metrics
    stored.run()
    assert [stored.metrics[key] for key in COUNTS] == [then[key] for key in COUNTS]
    stored.set(model=logistic(7.0)).run()
    assert stored.metrics["pool_tries"] == then["pool_tries"] + 1
    assert (stored.metrics["pool_left_out"], stored.metrics["test_looks"]) == (0, 2)


def test_a_newer_format_is_refused_and_left_alone(stored):
    stored.client.set_tag(stored.runs("search")[0].info.run_id, "cvledger.format", FORMAT + 1)
    assert "Upgrade cvledger" in stored.cvledger("audit", ok=False)
    assert "Upgrade cvledger" in stored.set(model=logistic(7.0)).run(ok=False)
    assert len(stored.runs("search")) == stored.metrics["pool_searches"]

    about = stored / "models/winner/data/winner/winner.json"
    about.write_text(json.dumps({**json.loads(about.read_text()), "format": winner.FORMAT + 1}))
    done = stored.cvledger("predict", "data/raw/table.csv", "-o", "out.csv", ok=False)
    assert "newer cvledger" in done
