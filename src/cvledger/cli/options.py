"""Types of argument that several commands take."""

from pathlib import Path

import click

FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
OUTPUT = click.Path(dir_okay=False, resolve_path=True, path_type=Path)
