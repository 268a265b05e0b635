"""Real servers for tests, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
import requests
from projects import ENVIRONMENT, until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(command, **options):
    """Run a command in a process group of its own, and end the whole group afterwards."""
    options.setdefault("env", {**os.environ, **ENVIRONMENT})
    process = subprocess.Popen([*map(str, command)], start_new_session=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(url, process):
    def answers():
        assert process.poll() is None, "the server has stopped"
        with suppress(requests.RequestException):
            return requests.get(url, timeout=5).ok

    until(answers)


@contextmanager
def postgres():
    """Yield a function that makes an empty database and returns its URI."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    if not found:
        pytest.skip("PostgreSQL is not installed")
    tools, port = Path(found).resolve().parent, str(free_port())
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(tool, *arguments):
            command = [tools / tool, *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        def database(name):
            call("createdb", "-h", "127.0.0.1", "-p", port, "-U", "team", name)
            return f"postgresql+psycopg2://team@127.0.0.1:{port}/{name}"

        call("initdb", "-D", "db", "-U", "team", "-A", "trust", "-E", "UTF8", "--no-sync")
        settings = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off"
        call("pg_ctl", "-D", "db", "-o", settings, "-l", "log", "-w", "start")
        try:
            yield database
        finally:
            call("pg_ctl", "-D", "db", "-m", "immediate", "-w", "stop")


class Server(ExitStack):
    """`mlflow server` with served artifacts. `close` stops it, and `start` brings it back."""

    def __init__(self, database, artifacts, *options, **environment):
        super().__init__()
        self._environment = {**os.environ, **ENVIRONMENT, **environment}
        port = free_port()
        self.uri = f"http://127.0.0.1:{port}"
        self._command = [os.environ.get("CVLEDGER_TEST_MLFLOW", "mlflow"), "server", "--workers", 1]
        self._command += ["--host", "127.0.0.1", "--port", port, "--backend-store-uri", database]
        self._command += ["--serve-artifacts", "--artifacts-destination", artifacts, *options]

    def start(self):
        light = {**self._environment, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        process = self.enter_context(running(self._command, env=light, stdout=subprocess.DEVNULL))
        wait_for(f"{self.uri}/health", process)
        return self


def server_with_login(database, folder, password):
    """Return a server under MLflow's own login, with its default permissions and an `admin`."""
    pytest.importorskip("flask_wtf")
    (settings := folder / "login.ini").write_text(
        f"[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///{folder}/users.db\n"
        f"admin_username = admin\nadmin_password = {password}\n"
        "auth_cache_ttl_seconds = 600\n"  # Hashing the password is most of a request's time.
    )
    secrets = {"MLFLOW_AUTH_CONFIG_PATH": str(settings), "MLFLOW_FLASK_SERVER_SECRET_KEY": "tests"}
    return Server(database, folder / "served", "--app-name", "basic-auth", **secrets)


@contextmanager
def s3():
    """Yield the address of a mock of S3 with the bucket `team`, and the environment for it."""
    pytest.importorskip("dvc_s3")
    pytest.importorskip("moto")
    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    environment = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "testing")
    environment |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1"}
    environment |= {"AWS_ENDPOINT_URL": endpoint}
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with running(command, env={**os.environ, **environment}, **quiet) as process:
        until(lambda: is_listening(port) or process.poll() is not None)
        requests.put(f"{endpoint}/team", timeout=60).raise_for_status()
        yield endpoint, environment


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
