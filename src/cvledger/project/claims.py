"""What reports/metrics.json claims, in the workspace or in a commit."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from cvledger.core import layout
from cvledger.ledger.origin import git


def read_metrics(root: Path = Path(), commit: str | None = None) -> dict[str, Any]:
    """Return the metrics, or nothing if there are none, or a merge has left conflict marks."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        if commit is None:
            return dict(json.loads((root / layout.METRICS).read_bytes()))
        return dict(json.loads(git(root, "show", f"{commit}:./{layout.METRICS.as_posix()}")))
    return {}
