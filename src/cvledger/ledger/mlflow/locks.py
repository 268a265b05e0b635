"""Locks among all the runs that share a ledger."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from mlflow.exceptions import MlflowException

_BEAT = 1.0
_STALE = 15.0


class Busy(Exception):
    """Another live process holds the lock."""


@contextmanager
def file_lock(folder: Path, name: str, *, wait: bool = True) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / name).acquire(blocking=wait)
    except Timeout:
        raise Busy from None
    with held:
        yield


@contextmanager
def server_lock(client: Any, name: str, *, wait: bool = True) -> Iterator[None]:
    """Hold a registered model's name: the one thing that a server keeps unique and lets go again.

    The holder rewrites the description every second, and one who stops doing so is taken for dead.
    """
    model, token = f"cvledger-lock-{name}", uuid.uuid4().hex
    _acquire(client, name, model, token, wait)
    released = threading.Event()

    def is_ours() -> bool:
        return (_holder(client, model) or "").startswith(token)

    def beat() -> None:
        while not released.wait(_BEAT):
            with suppress(MlflowException):
                if is_ours():
                    client.update_registered_model(model, f"{token} {time.time()}")

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        released.set()
        heart.join()
        with suppress(MlflowException):
            if is_ours():
                client.delete_registered_model(model)


def _acquire(client: Any, name: str, model: str, token: str, wait: bool) -> None:
    seen, since = None, time.monotonic()
    while True:
        holder = _holder(client, model)
        if holder is None:
            try:
                client.create_registered_model(model, description=token)
                return
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
        elif holder.startswith(token):  # The request was repeated after it had succeeded.
            return
        elif holder != seen:
            if seen is not None and not wait:
                raise Busy
            seen, since = holder, time.monotonic()
        elif time.monotonic() - since > _STALE:
            # Under a lock of its own, lest a second waiter remove the first one's new lock.
            with server_lock(client, f"{name}-break"):
                if _holder(client, model) == seen:
                    client.delete_registered_model(model)
        time.sleep(0.2)


def _holder(client: Any, model: str) -> str | None:
    try:
        return str(client.get_registered_model(model).description)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None
