"""YAML documents, read and written with OmegaConf alone: other readers take `1e-3` for text."""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from pathlib import Path
from typing import Any, cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from cvledger.core.errors import UserError
from cvledger.core.files import write_text

Document = dict[Any, Any]
Address = tuple[Any, ...]


class _Absent(Enum):  # An enum's member stays itself when it is copied.
    ABSENT = auto()

    def __repr__(self) -> str:
        return "(absent)"


ABSENT: Any = _Absent.ABSENT


def read_yaml(path: Path, text: str | None = None) -> Document:
    """Read the file, or `text` where that is its content in another commit."""
    try:
        content = OmegaConf.to_container(OmegaConf.create(text) if text else OmegaConf.load(path))
    except (YAMLError, OmegaConfBaseException, UnicodeError) as error:
        raise UserError(f"{path} is not valid YAML in UTF-8: {error}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold `key: value` lines.")
    return cast(Document, content)


def to_yaml(document: Document) -> str:
    return OmegaConf.to_yaml(OmegaConf.create(document))


def write_yaml(path: Path, document: Document) -> None:
    write_text(path, to_yaml(document))


def differences(old: Any, new: Any, address: Address = ()) -> Iterator[tuple[Address, Any, Any]]:
    """Yield (address, old value, new value). Unlike `==`, it tells 1 from 1.0 and from true."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**old, **new}:
            yield from differences(old.get(key, ABSENT), new.get(key, ABSENT), (*address, key))
    elif repr(old) != repr(new):
        yield address, old, new


def put(document: Any, address: Address, value: Any) -> None:
    """Set the value at an address, or remove it if the value is ABSENT."""
    for key in address[:-1]:
        if not isinstance(document.get(key), Mapping):
            document[key] = {}
        document = document[key]
    if value is ABSENT:
        document.pop(address[-1], None)
    else:
        document[address[-1]] = value


def leaves(value: Any, address: Address = ()) -> Iterator[tuple[Address, Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*address, key))
    else:
        yield address, value


def dotted(address: Address) -> str:
    return ".".join(map(str, address))
