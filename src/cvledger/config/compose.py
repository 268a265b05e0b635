"""From conf/ and the edits to params.yaml, to the settings that a run uses."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from cvledger.config.documents import Document, differences, put
from cvledger.core.errors import UserError, suggest


def compose_conf(folder: Path, overrides: Sequence[str] = ()) -> Document:
    """Compose a conf/ folder as `dvc exp run` does."""
    try:
        with (
            warnings.catch_warnings(),
            _callers_hydra_aside(),
            initialize_config_dir(str(folder.resolve()), version_base=None),
        ):
            warnings.simplefilter("ignore")
            config = compose("config", overrides=list(overrides))
        OmegaConf.resolve(config)
    except (HydraException, OmegaConfBaseException, YAMLError, UnicodeError, ValueError) as error:
        cause = str(error).partition("Config search path")[0].strip() or str(error.__cause__)
        raise UserError(f"{folder}/ cannot be composed: {cause}{_hint(folder, error)}") from None
    return cast(Document, OmegaConf.to_container(config))


@contextmanager
def _callers_hydra_aside() -> Iterator[None]:
    """Hydra allows one instance, and a script that opens a project may be a Hydra app itself."""
    theirs = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().hydra = theirs


def _hint(folder: Path, error: Exception) -> str:
    if isinstance(error, YAMLError):
        return "\nPut quotes around a name that holds ?, :, #, a comma or a bracket."
    missing = getattr(error, "missing_cfg_file", None) or ""
    if "/" not in missing or "Available options" in str(error):
        return ""
    group, _, name = missing.rpartition("/")
    return " " + suggest(name, sorted(file.stem for file in (folder / group).glob("*.yaml")))


def carry_edits(folder: Path, composed: Document, edited: Document) -> Document:
    """Compose `folder`, then repeat on it the edits that turned `composed` into `edited`.

    A name in place of a section, such as `cv: kfold`, picks that file of the group.
    """
    choices = {key: value for key, value in edited.items() if is_choice(value)}
    result = compose_conf(folder, [f"{key}={_choice(value)}" for key, value in choices.items()])
    for address, _, value in differences(composed, edited):
        if address[0] not in choices:
            put(result, address, copy.deepcopy(value))
    return result


def is_choice(section: Any) -> bool:
    return isinstance(section, str | list)


def _choice(value: str | list[Any]) -> str:
    return value if isinstance(value, str) else f"[{','.join(map(str, value))}]"
