"""The registry, and the addresses of models."""

import sys

import pandas as pd
import pytest
from projects import Project, logistic, table

from cvledger.core.errors import UserError
from cvledger.ledger.mlflow.address import parse_address
from cvledger.ledger.mlflow.registry import check_names, download_model
from cvledger.ledger.mlflow.store import open_store


def tags_of(project, version):
    tags = project.client.get_model_version("churn", str(version)).tags
    return {name.removeprefix("cvledger."): value for name, value in tags.items()}


def test_a_registered_model_has_its_scores_and_predicts_by_its_addresses(shipped, tmp_path):
    assert "models:/churn/1" in shipped.cvledger("register", "churn", "--alias", "champion")
    tags, metrics = tags_of(shipped, 1), shipped.metrics
    for name in (
        "cv_corrected",
        "cv_corrected_low",
        "test",
        "test_high",
        "pool_tries",
        "test_looks",
    ):
        assert float(tags[name]) == pytest.approx(metrics[name])
    assert (tags["verdict"], tags["release"]) == (metrics["verdict"], "false")

    table(30, seed=5).to_csv(shipped / "new.csv", index=False)
    shipped.cvledger("predict", "new.csv", "-o", "own.csv")
    elsewhere = Project(tmp_path, MLFLOW_TRACKING_URI=shipped.uri)
    elsewhere.cvledger(
        "predict", shipped / "new.csv", "-o", "a.csv", "--model=models:/churn@champion"
    )
    expected = pd.read_csv(shipped / "own.csv").drop(columns="split")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.csv"), expected)

    run, about = shipped.runs("search")[0].info.run_id, "data/winner/estimator.pkl"
    with open_store(parse_address(shipped.uri, tmp_path, ""), tmp_path) as store:
        for n, address in enumerate(
            ["models:/churn/1", "models:/churn/latest", f"runs:/{run}/model"]
        ):
            (into := tmp_path / str(n)).mkdir()
            found = download_model(store, address, into)
            assert (found / about).read_bytes() == (shipped / "first" / about).read_bytes()
        for address, message in {
            "models:/churn@champ": "Did you mean 'champion'",
            "models:/churn/7": "no version 7",
            "models:/other@champion": "no model 'other'",
            "models:/churn": "no model's address",
            "runs:/abc/model": "no run abc",
            f"runs:/{run}/ledger": "holds no model",
        }.items():
            with pytest.raises(UserError, match=message):
                download_model(store, address, tmp_path)


@pytest.mark.slow
def test_a_repeat_updates_one_version_and_no_model_gets_anothers_score(shipped):
    shipped.cvledger("register", "churn", "--alias", "champion")
    tested = shipped.metrics["test"]
    shipped.set(model=logistic(0.001)).run()
    assert "no longer version 1" in shipped.cvledger("register", "churn", "--alias", "champion")
    second = tags_of(shipped, 2)
    assert "test" not in second and second["verdict"] == "test_withheld"

    shipped.set(test={"auto": True}).run()
    assert "Updated" in shipped.cvledger("register", "churn")
    assert float(tags_of(shipped, 2)["test"]) == shipped.metrics["test"] != tested
    assert float(tags_of(shipped, 1)["test"]) == tested

    shipped.set(release={"refit_on_all": True}).run()
    assert "none of its own" in shipped.cvledger("register", "churn")
    release = tags_of(shipped, 3)
    assert "test" not in release and float(release["winner_test"]) == shipped.metrics["test"]
    script = f"""import mlflow
mlflow.set_tracking_uri({shipped.uri!r})
print(mlflow.pyfunc.load_model("models:/churn/3").metadata.metadata["trained_on"])"""
    assert "all 400 rows" in shipped.shell(sys.executable, "-c", script)


@pytest.mark.parametrize(
    ("name", "alias"), [("a/b", None), ("a@b", None), ("a", "latest"), ("a", "v2")]
)
def test_names_that_no_address_could_hold_are_refused(name, alias):
    with pytest.raises(UserError, match=alias or name):
        check_names(name, alias)
