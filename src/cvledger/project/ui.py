"""`cvledger ui`: MLflow's UI, opened on the searches."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection

from cvledger.core.console import say
from cvledger.core.errors import UserError
from cvledger.ledger.mlflow.address import Address
from cvledger.ledger.mlflow.view import searches_page
from cvledger.project.settings import config_in_force
from cvledger.project.workspace import address_of, enter_outputs, open_ledger

_HOST, _USUAL_PORT = "127.0.0.1", 5000


def open_ui(port: int | None, *, browser: bool) -> None:
    config = config_in_force()
    address = address_of(config)
    with open_ledger(address) as store:
        enter_outputs(store, config)
        page = searches_page(store, config.tracking.experiment)
    if not address.file:
        _show(address.uri + page, browser)
        return
    port = _free_port(port)
    say(f"Starting MLflow's UI on {address}. Ctrl-C stops it.")
    with suppress(KeyboardInterrupt), _serving(address, port) as wait:
        _show(f"http://{_HOST}:{port}{page}", browser)
        wait()


def _show(url: str, browser: bool) -> None:
    say(url)
    if browser:
        webbrowser.open(url)


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else [_USUAL_PORT, 0]:
        with suppress(OSError), socket.create_server((_HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise UserError(f"--port is {wanted}, which is taken. Give another, or leave it out.")


@contextmanager
def _serving(address: Address, port: int) -> Iterator[Callable[[], None]]:
    """Run the server in its light form, and yield a function that waits for its end."""
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", address.for_mlflow]
    command += ["--host", _HOST, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    environment = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with tempfile.TemporaryFile() as log:
        # In a group of its own, since MLflow starts further processes and must end whole.
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log, process_group=0)

        def wait() -> None:
            server.wait()
            log.seek(0)
            raise UserError(f"MLflow's UI stopped:\n{log.read()[-2000:].decode(errors='replace')}")

        try:
            while not _answers(port):
                if server.poll() is not None:
                    wait()
                time.sleep(0.1)
            yield wait
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)
            server.wait()


def _answers(port: int) -> bool:
    with suppress(OSError), closing(HTTPConnection(_HOST, port, timeout=2)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == HTTPStatus.OK
    return False
