"""Which settings are in force: conf/, with the edits to params.yaml that still hold."""

import os
from pathlib import Path

from cvledger.config.check import check
from cvledger.config.documents import Document, differences, dotted, read_yaml, to_yaml
from cvledger.config.grids import check_grids
from cvledger.config.schema import Config
from cvledger.config.strategy import check_strategy
from cvledger.core import layout
from cvledger.core.errors import UserError
from cvledger.ledger.mlflow.address import without_secrets


def current_config(root: Path = Path()) -> Config:
    """Return the settings of the last run. A fresh clone has them before any stage has run."""
    return check(read_yaml(root / layout.PARAMS))


def config_in_force(root: Path = Path()) -> Config:
    """Return the settings that the next run, or a `Project`, would use."""
    refuse_secret(settings := settle(root)[1])
    return check(settings)


def settle(root: Path) -> tuple[Document, Document, list[str]]:
    """Return what conf/ gives, the settings of the next run, and the edits that it replaces."""
    from cvledger.config.compose import carry_edits, compose_conf, is_choice

    conf, in_experiment = root / layout.CONF, "DVC_EXP_NAME" in os.environ
    current, last = (_read_if_there(root / name) for name in (layout.PARAMS, layout.COMPOSED))
    composed = compose_conf(conf)
    if current is None:
        return composed, composed, []
    if in_experiment and not layout.is_joined(root):
        return composed, current, []  # DVC has composed, with its overrides.
    unchanged = last is not None and to_yaml(last) == to_yaml(composed)
    if unchanged and not any(map(is_choice, current.values())):
        return composed, current, []
    if last is not None and (unchanged or in_experiment):
        return composed, carry_edits(conf, last, current), []
    edited = [at for at, _, _ in differences(last, current)]
    replaced = [
        f"  {dotted(at)}: {old!r} -> {new!r}"
        for at, old, new in differences(current, composed)
        if any(at[: len(edit)] == edit[: len(at)] for edit in edited)
    ]
    return composed, composed, replaced


def checked(settings: Document, root: Path) -> Config:
    """Refuse all that can be refused before the data is read."""
    from cvledger.data.splitting.settings import check_settings

    refuse_secret(settings)
    config = check(settings)
    check_settings(config.data, config.split, config.cv)
    check_strategy(config.search)
    check_grids(config)
    for key, path in config.data.files.items():
        if not layout.data_file(path, root).is_file():
            hint = config.data.source or f"Correct data.{key}, or fetch the file with `dvc pull`."
            raise UserError(f"data.{key} is {path}, and there is no such file. {hint}")
    return config


def _read_if_there(path: Path) -> Document | None:
    return read_yaml(path) if path.exists() else None


def uri_without_secrets(settings: Document) -> str | None:
    """Return the harmless part of tracking.uri, if it has another."""
    section = settings.get("tracking")
    uri = section.get("uri") if isinstance(section, dict) else None
    if isinstance(uri, str) and (clean := without_secrets(uri)).lower() != uri.rstrip("/").lower():
        return clean
    return None


def refuse_secret(settings: Document) -> None:
    if clean := uri_without_secrets(settings):
        raise UserError(
            "tracking.uri holds a password or token, which git and DVC would spread. Set it to "
            f"{clean}, and put the secret in the environment: MLFLOW_TRACKING_USERNAME and "
            "MLFLOW_TRACKING_PASSWORD, MLFLOW_TRACKING_TOKEN, or the whole URI in "
            "MLFLOW_TRACKING_URI. If a commit or a DVC experiment holds it already, change it."
        )
