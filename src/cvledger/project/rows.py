"""From the project's file to its training and test rows."""

from pathlib import Path
from typing import Any

from cvledger.config.schema import DataConfig
from cvledger.core import layout
from cvledger.data.prepare import Prepared, prepare
from cvledger.data.splitting.findings import find_warnings
from cvledger.data.splitting.split import Split


def read_rows(data: DataConfig, root: Path = Path()) -> Prepared:
    """Read the file. Rows keep the identities that the project's last reading gave them."""
    (memory := root / layout.IDENTITIES).mkdir(parents=True, exist_ok=True)
    return prepare(located(data, root), memory=memory)


def located(data: DataConfig, root: Path = Path()) -> DataConfig:
    """Return the settings with paths that open from the working folder."""
    paths = {key: str(layout.data_file(path, root)) for key, path in data.files.items()}
    return data.model_copy(update=paths)


def describe_split(split: Split, reading_notes: list[str]) -> dict[str, Any]:
    """Return what the report says of the data."""
    return {
        "method": split.method,
        "train_rows": len(split.train),
        "test_rows": len(split.test),
        "kinds": split.train.schema.kinds,
        "notes": [*reading_notes, *split.notes],
        "findings": find_warnings(split.train),
    }
