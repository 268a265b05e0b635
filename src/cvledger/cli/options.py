"""Types of argument that several commands take."""

from pathlib import Path
from typing import Any

import click

FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
OUTPUT = click.Path(dir_okay=False, resolve_path=True, path_type=Path)
_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


class _Model(click.ParamType):
    """A model's folder as a Path, or its address in the ledger as text."""

    name = "model"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        is_address = str(value).startswith(("models:", "runs:"))
        return value if is_address else _FOLDER.convert(value, param, ctx)


MODEL = _Model()
