"""One small file for each section, so that DVC reruns only the stages that an edit concerns."""

from functools import cached_property
from pathlib import Path
from typing import Any

from cvledger.config.documents import Document, read_yaml, write_yaml
from cvledger.config.schema import Config
from cvledger.core.errors import UserError


def write_sections(folder: Path, config: Config, rests_on: dict[str, Document]) -> None:
    """`rests_on` holds, by section, what else must rerun it: code, versions, a file's digest."""
    for name, section in config.model_dump().items():
        write_yaml(folder / f"{name}.yaml", {name: section, "rests_on": rests_on.get(name, {})})


class Sections:
    """The settings as `compose` last wrote them."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UserError("The settings have not been composed yet. Run `dvc repro`.")
        self._files = {name: read_yaml(folder / f"{name}.yaml") for name in Config.model_fields}

    @cached_property
    def config(self) -> Config:
        return Config.model_validate({name: file[name] for name, file in self._files.items()})

    def rests_on(self, section: str) -> dict[str, Any]:
        return dict(self._files[section]["rests_on"])
