"""A team of two on a server with MLflow's own login and its default permissions."""

import uuid

import pytest
from mlflow import MlflowClient
from projects import logistic
from servers import server_with_login

from cvledger.ledger.mlflow import locks

pytestmark = pytest.mark.slow
PASSWORD = "a-password-for-tests"


def login(server, user):
    named = {"URI": server.uri, "USERNAME": user, "PASSWORD": PASSWORD}
    return {f"MLFLOW_TRACKING_{name}": value for name, value in named.items()}


def test_one_grant_makes_a_team(_databases, new_project, tmp_path, monkeypatch):
    def act_as(user):
        for name, value in login(server, user).items():
            monkeypatch.setenv(name, value)

    with server_with_login(_databases(f"db{uuid.uuid4().hex}"), tmp_path, PASSWORD) as server:
        from mlflow.server.auth.client import AuthServiceClient

        server.start()
        admin, client = AuthServiceClient(server.uri), MlflowClient(server.uri, server.uri)
        act_as("admin")
        for user in ("ann", "bob"):
            admin.create_user(user, PASSWORD)
        ann, bob = (new_project(tmp_path / user, **login(server, user)) for user in ("ann", "bob"))
        ann.run()
        ann.commit()
        experiment = client.get_experiment_by_name("cvledger").experiment_id

        ann.environment |= login(server, "nobody")
        assert "MLFLOW_TRACKING_PASSWORD, or" in ann.cvledger("audit", ok=False)
        ann.environment |= login(server, "bob")
        assert ann.audit()["pool_tries"] == 2
        assert "EDIT on the experiment cvledger" in bob.set(model=logistic(5.0)).run(ok=False)

        admin.grant_user_permission("bob", "experiment", experiment, "EDIT")
        bob.cvledger("stage", "grid-search")
        bob.set(model=logistic(0.01, 1.0), test={"auto": True}).run()  # He repeats her search.
        assert (bob.metrics["pool_tries"], bob.metrics["test_looks"]) == (3, 1)

        # Her run died with the lock. He may not delete it, and gets past it all the same.
        act_as("ann")
        client.create_registered_model("cvledger-lock-looks.1", description="dead")
        act_as("bob")
        with pytest.raises(locks.Busy), locks.server_lock(client, "looks", wait=False):
            pass
        monkeypatch.setattr(locks, "_STALE", 5.0)
        with locks.server_lock(client, "looks"):
            act_as("ann")
            with pytest.raises(locks.Busy), locks.server_lock(client, "looks", wait=False):
                pass
            act_as("bob")
        act_as("ann")
        with locks.server_lock(client, "looks"):
            pass
        assert not client.search_registered_models()
