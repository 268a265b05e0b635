import sys
import uuid

import pytest
from servers import Server, postgres

import cvledger


@pytest.fixture(scope="session")
def _databases():
    with postgres() as database:
        yield database


@pytest.fixture
def server(_databases, tmp_path):
    """An MLflow server on an empty PostgreSQL database."""
    with Server(_databases(f"db{uuid.uuid4().hex}"), tmp_path / "served") as server:
        yield server.start()


@pytest.fixture
def python(monkeypatch):
    """A function that opens a project from Python, in this process."""
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda project: cvledger.Project(project.folder)
