"""Which model a command means: the project's own, a folder, or an address in the ledger."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cvledger.core import layout
from cvledger.core.errors import UserError
from cvledger.core.files import read_json
from cvledger.ledger.mlflow.address import ledger_address
from cvledger.project.claims import read_metrics
from cvledger.project.settings import current_config
from cvledger.project.workspace import address_of, open_ledger


def own_model(root: Path) -> Path:
    """Return the folder of the release if the project has one, else that of the winner."""
    # git changes the metrics with the branch, and leaves DVC's outputs as they were.
    claimed, record = read_metrics(root).get("search"), root / layout.SEARCH / layout.RECORD
    if claimed and record.exists() and read_json(record)["key"] != claimed:
        raise UserError(
            f"The model here is not the one that {layout.METRICS} describes. Run "
            "`dvc checkout` or `dvc repro`. `predict` and `score` also take --model."
        )
    return root / (layout.RELEASE if current_config(root).release.refit_on_all else layout.WINNER)


@contextmanager
def model_folder(model: Path | str | None, root: Path | None) -> Iterator[Path]:
    """Yield a model's folder. Text is an address, and None the model of the project at `root`."""
    if not isinstance(model, str):
        yield model or own_model(root or Path())
        return
    from cvledger.ledger.mlflow.registry import download_model

    address = address_of(current_config(root), root) if root else ledger_address(None, Path.cwd())
    if address.file and not address.file.exists():
        raise UserError(
            f"There is no ledger at {address} to look up {model}. Set MLFLOW_TRACKING_URI to the "
            "one that has it."
        )
    with tempfile.TemporaryDirectory(prefix="cvledger-model-") as scratch:
        with open_ledger(address, root or Path(scratch)) as store:
            folder = download_model(store, model, Path(scratch))
        yield folder
