"""Handing a model over through a server."""

import pytest
from projects import table


@pytest.mark.slow
def test_a_regression_is_registered_and_scored_by_its_address(new_project, server, tmp_path):
    def rows(seed):
        return table(seed=seed).assign(y=lambda frame: 2 * frame.x0 + frame.x3).drop(columns="x3")

    project = new_project(tmp_path / "project", MLFLOW_TRACKING_URI=server.uri)
    project.save(rows(0))
    steps = {"clf": {"_target_": "sklearn.linear_model.Ridge"}}
    project.edit("conf/config.yaml", "cv: stratified_kfold", "cv: kfold")
    project.run(until="compose")
    project.set(model={"ridge": {"steps": steps, "grid": {"clf__alpha": [1.0]}}}).run()
    assert "Registered" in project.cvledger("register", "price", "--alias", "champion")
    assert "Updated" in project.cvledger("register", "price")
    rows(1).to_csv(project / "new.csv", index=False)
    done = project.cvledger("score", "new.csv", "--model", "models:/price@champion")
    assert "on 200 new rows" in done and "its corrected score" in done
    assert "The promise held" in done
