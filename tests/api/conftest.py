import sys

import pytest

import cvledger


@pytest.fixture
def opened(project, monkeypatch):
    """A function that opens the starter project from Python, as it is then."""
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda: cvledger.Project(project.folder)
