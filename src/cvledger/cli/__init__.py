"""The `cvledger` command. Each subcommand imports what it needs when it runs."""

import atexit
import gc
import os
import sys

import click

from cvledger.cli.audit import audit
from cvledger.cli.discard import discard
from cvledger.cli.folds import folds
from cvledger.cli.init import init
from cvledger.cli.predict import predict
from cvledger.cli.promote import promote
from cvledger.cli.record import record
from cvledger.cli.register import register
from cvledger.cli.score import score
from cvledger.cli.stage import stage
from cvledger.cli.sync import sync
from cvledger.cli.test import test
from cvledger.cli.ui import ui
from cvledger.core.console import printable
from cvledger.core.errors import UserError

_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DVC_NO_ANALYTICS": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_UV_AUTO_DETECT": "false",
}


@click.group(
    commands=[
        init,
        test,
        audit,
        predict,
        register,
        score,
        promote,
        discard,
        folds,
        record,
        sync,
        ui,
        stage,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="cvledger")
def commands() -> None:
    """Tune models with DVC, count every use of the data, and get a score that you can defend."""


def main() -> None:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    # The libraries' imports make a million lasting objects, which the collector would scan often.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        commands()
    except (UserError, OSError) as error:
        sys.exit(f"Error: {printable(str(error))}")
