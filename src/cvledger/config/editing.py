"""Changing a user's YAML file while keeping its comments and its layout."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq
from ruamel.yaml.scalarstring import SingleQuotedScalarString
from ruamel.yaml.util import load_yaml_guess_indent

from cvledger.config.documents import leaves
from cvledger.core.files import write_text


@contextmanager
def editing(path: Path) -> Iterator[Any]:
    """Yield the file's content, and write it back if the block succeeds."""
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    _, _, dash = load_yaml_guess_indent(text) if text.strip() else (None, None, 2)
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    dash = min(2 if dash is None else dash, 2)
    yaml.indent(mapping=2, sequence=dash + 2, offset=dash)
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    content = yaml.load(text) or {}
    yield content
    stream = io.StringIO()
    yaml.dump(content, stream)
    write_text(path, stream.getvalue())


def literal(value: Any) -> Any:
    """Return the value in a form that Hydra reads back unchanged, whatever its text holds."""
    if isinstance(value, dict):
        return {_quoted(key): literal(v) for key, v in value.items()}
    if isinstance(value, list):
        items = CommentedSeq(map(literal, value))
        if not any(isinstance(leaf, str) for address, _ in leaves(value) for leaf in address):
            items.fa.set_flow_style()  # A list that holds mappings reads better line by line.
        return items
    if isinstance(value, str):
        return _quoted(re.sub(r"(\\*)\$\{", r"\1\1\\${", value))
    return value


def _quoted(text: Any) -> Any:
    """Quote the words that only YAML 1.1, which OmegaConf reads, takes for something else."""
    special = isinstance(text, str) and (
        text.lower() in ("yes", "no", "on", "off") or text[:1].isdigit() or "?" in text
    )
    return SingleQuotedScalarString(text) if special else text
