import os
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvledger.core.errors import UserError
from cvledger.ledger.mlflow.address import ledger_address

HOME = Path("/project")


@given(st.text("ab/#?@:%[]", max_size=12), st.sampled_from(["https", "postgresql"]))
def test_no_password_survives_in_an_address_or_a_message(tail, scheme):
    uri = f"{scheme}://name:SECRET{tail}SECRET@tracking.example:8443/base/"
    with mock.patch.dict(os.environ, MLFLOW_TRACKING_URI=uri):
        try:
            shown = ledger_address(None, HOME).uri
        except UserError as error:
            shown = str(error)
    assert "SECRET" not in shown
    assert f"{scheme}://tracking.example:8443/base" in shown


def test_the_setting_outranks_the_environment_and_paths_start_at_the_project(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    assert ledger_address(None, HOME).file == HOME / "mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://tracking.example")
    assert ledger_address(None, HOME).uri == "http://tracking.example"
    assert ledger_address("sqlite:///../team.db", HOME).file == Path("/team.db")
    with pytest.raises(UserError, match=r"tracking\.uri is \./mlruns"):
        ledger_address("./mlruns", HOME)
