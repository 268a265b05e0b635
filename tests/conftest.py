import os
import shutil

import pytest
from hypothesis import settings
from omegaconf import OmegaConf
from projects import CHECKOUT, Project, logistic, table

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "DVC_NO_ANALYTICS": "true"}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def credit_csv():
    return CHECKOUT / "data/raw/credit_data.csv"


@pytest.fixture(scope="session")
def reference_data():
    """The folder with the published experiments' files, which are not part of the project."""
    folder = CHECKOUT.parent / "shared/data"
    if not folder.is_dir():
        pytest.skip("the reference data is absent")
    return folder


@pytest.fixture(scope="session")
def _starter(tmp_path_factory):
    """A project as `cvledger init` makes it, set to a quick search, with an empty ledger."""
    from cvledger.ledger.mlflow.address import ledger_address
    from cvledger.ledger.mlflow.store import Store

    folder = tmp_path_factory.mktemp("starter")
    table().to_csv(folder / "table.csv", index=False)
    Project(folder).cvledger("init", "project", "--data", "table.csv", "--target", "y")
    project = Project(folder / "project")
    project.edit("conf/config.yaml", "diagnose: quick", "diagnose: none")
    project.edit("conf/config.yaml", "cv: auto", "cv: stratified_kfold")
    project.edit("conf/config.yaml", "[logistic, boosting]", "[plain]")
    project.edit("conf/compute/default.yaml", "n_jobs: -1", "n_jobs: 1")
    OmegaConf.save(logistic(0.01, 1.0), project / "conf/model/plain.yaml")
    listed = "".join(f"\n  x{number}: number" for number in range(4))
    project.edit("conf/data/default.yaml", f"columns:{listed}", "columns: {}")
    project.cvledger("stage", "compose")
    project.commit()
    Store(ledger_address("sqlite:///mlflow.db", folder), folder)
    return folder


@pytest.fixture(scope="session")
def new_project(_starter):
    """A function that copies the starter project to a folder. `save` puts another table in it."""

    def copy(folder, **environment):
        shutil.copytree(_starter / "project", folder, symlinks=True)
        shutil.copy(_starter / "mlflow.db", folder)
        return Project(folder, **environment)

    return copy


@pytest.fixture
def project(new_project, tmp_path):
    return new_project(tmp_path / "project")


@pytest.fixture
def empty_ledger(_starter, tmp_path):
    return f"sqlite:///{shutil.copy(_starter / 'mlflow.db', tmp_path / 'team.db')}"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
