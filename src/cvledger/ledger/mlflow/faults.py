"""A store that hangs, refuses or fails, and what the user is told about it."""

import contextvars
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

from mlflow.exceptions import MlflowException
from requests import HTTPError, RequestException
from sqlalchemy.exc import SQLAlchemyError

from cvledger.core.errors import UserError
from cvledger.ledger.mlflow.address import Address

PATIENCE = 20.0  # seconds for one answer. MLflow's client would wait 120, and then try again.
_TRANSFERS = ("log_artifact", "log_artifacts", "download_artifacts")
_AGAIN = "finished fits are kept, and the record is completed without doubles."


@contextmanager
def explaining_faults(address: Address) -> Iterator[None]:
    """Turn the store's failures into one message, which holds no password."""
    try:
        yield
    except (MlflowException, RequestException, SQLAlchemyError, sqlite3.Error) as error:
        raise UserError(_explain(error, address)) from None


def is_forbidden(error: Exception) -> bool:
    return _status(error) == HTTPStatus.FORBIDDEN


def _status(error: Exception) -> int | None:
    if isinstance(error, HTTPError) and error.response is not None:
        return error.response.status_code
    return error.get_http_status_code() if isinstance(error, MlflowException) else None


def _explain(error: Exception, address: Address) -> str:
    if _status(error) == HTTPStatus.UNAUTHORIZED:
        return (
            f"The ledger's server at {address} wants a login, and got none that it accepts (401). "
            "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
        )
    if is_forbidden(error):
        return (
            f"The ledger's server at {address} refuses this user (403). Ask for the permission "
            f"EDIT on the experiment {address.experiment or 'that holds the ledger'}, and on any "
            "other that holds a search which you repeat. An audit needs only READ. Locks need "
            f"READ on registered models, which is MLflow's default. Then run this again: {_AGAIN}"
        )
    cause = str(error).replace(f"//{address.login}@", "//").strip().partition("\n")[0][:400]
    return (
        f"The ledger at {address} failed: {cause}\nRun the same command when it is back: {_AGAIN}"
    )


class Watchdog:
    """Limits the wait for a server. MLflow's own limit can only be set for the whole process."""

    def __init__(self) -> None:
        self._patience = float(os.environ.get("MLFLOW_HTTP_REQUEST_TIMEOUT") or PATIENCE)
        self._gave_up = -float("inf")

    def watching(self, client: Any) -> Any:
        """Return a stand-in for a client or an artifact repository, whose calls end in time."""
        return _Watched(client, self)

    def call(self, request: Callable[[], Any], is_alive: Callable[[], Any] | None = None) -> Any:
        """Return the answer. With `is_alive`, wait for as long as that is answered."""
        # What tidies up after a silence, such as freeing a lock, must not wait again.
        if time.monotonic() - self._gave_up > self._patience / 10:
            answer: Future[Any] = Future()
            work = partial(contextvars.copy_context().run, _answer, request, answer)
            threading.Thread(target=work, daemon=True).start()
            while is_alive and not wait([answer], self._patience / 4).done:
                self.call(is_alive)
            if wait([answer], self._patience).done:
                return answer.result()
            self._gave_up = time.monotonic()
        raise MlflowException(
            f"it gave no answer for {self._patience:g} s (MLFLOW_HTTP_REQUEST_TIMEOUT)."
        )


def _answer(request: Callable[[], Any], answer: Future[Any]) -> None:
    try:
        answer.set_result(request())
    except BaseException as error:
        answer.set_exception(error)


class _Watched:
    def __init__(self, client: Any, watchdog: Watchdog) -> None:
        self._client, self._watchdog = client, watchdog

    def __getattr__(self, name: str) -> Any:
        if not callable(method := getattr(self._client, name)):
            return method
        # A large file may take any time, so a small request tells whether the server still works.
        is_alive = self._client.list_artifacts if name in _TRANSFERS else None
        if is_alive and not hasattr(self._client, "artifact_uri"):
            return method
        return lambda *args, **named: self._watchdog.call(partial(method, *args, **named), is_alive)
