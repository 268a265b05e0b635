"""Locks among all the runs that share a ledger."""

import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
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
    Under MLflow's login only its maker may delete a model, so a dead claim is passed over: the
    names are numbered, and the lock belongs to whoever has the only live one.
    """
    claim = _Claim(client, f"cvledger-lock-{name}.")
    dead = claim.acquire(wait)
    released = threading.Event()

    def beat() -> None:
        while not released.wait(_BEAT):
            with suppress(MlflowException):
                if claim.is_ours():
                    client.update_registered_model(claim.model, f"{claim.token} {time.time()}")

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        for model in dead:
            with suppress(MlflowException):
                client.delete_registered_model(model)
        yield
    finally:
        released.set()
        heart.join()
        with suppress(MlflowException):
            if claim.is_ours():
                client.delete_registered_model(claim.model)


class _Claim:
    def __init__(self, client: Any, prefix: str) -> None:
        self._client, self._prefix = client, prefix
        self.model, self.token = "", uuid.uuid4().hex
        self._clock: float | None = None  # the server's time less time.monotonic(), once known

    def acquire(self, wait: bool) -> list[str]:
        """Return, once the lock is ours, the names of the dead claims."""
        hidden_since = None
        while True:
            others = self._others()
            if self._clock is None or not self._any_live(others):
                names = (f"{self._prefix}{number}" for number in count(1))
                self.model = next(name for name in names if name not in others)
                if self._create():
                    others = self._others()
                    if not self._any_live(others):
                        return list(others)
                    self._client.delete_registered_model(self.model)
                elif self.model not in self._others():
                    # A claim that we may not read. If it lasts, asking for it raises the refusal.
                    hidden_since = hidden_since or time.monotonic()
                    if time.monotonic() - hidden_since > _STALE and self.is_ours():
                        return []
            if not wait:
                raise Busy
            time.sleep(random.SystemRandom().uniform(0.1, 0.4))

    def is_ours(self) -> bool:
        try:
            return self._made(self._client.get_registered_model(self.model))
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False

    def _made(self, model: Any) -> bool:
        return str(model.description).startswith(self.token)

    def _claims(self) -> list[Any]:
        return list(self._client.search_registered_models(f"name LIKE '{self._prefix}%'", 1000))

    def _others(self) -> dict[str, float]:
        """Return the time of each other claim's last beat, by the server's clock."""
        found = (model for model in self._claims() if not self._made(model))
        return {model.name: model.last_updated_timestamp / 1000 for model in found}

    def _any_live(self, others: dict[str, float]) -> bool:
        now = time.monotonic() + (self._clock or 0)
        return any(now - beat < _STALE for beat in others.values())

    def _create(self) -> bool:
        try:
            made = self._client.create_registered_model(self.model, description=self.token)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            # The request may have been repeated after it had succeeded.
            if not (made := next(filter(self._made, self._claims()), None)):
                return False
        self._clock = made.creation_timestamp / 1000 - time.monotonic()
        return True
