import shutil

import pytest
from projects import logistic, table


@pytest.fixture(scope="session")
def _shipped(new_project, tmp_path_factory):
    project = new_project(tmp_path_factory.mktemp("shipped") / "project")
    project.save(table(400, signal=2))
    project.set(model=logistic(1.0), test={"auto": True}).run()
    project.set(test={"auto": False})
    shutil.copytree(project / "models/winner", project / "first")
    return project


@pytest.fixture
def shipped(_shipped, tmp_path):
    """A project of 400 rows whose winner has had its look, and is copied to first/."""
    return _shipped.copy(tmp_path / "project")
