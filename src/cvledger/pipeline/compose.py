"""conf/ to params.yaml, checked before any work starts."""

import os

from cvledger.config.check import check
from cvledger.config.compose import carry_edits, compose_conf, is_choice
from cvledger.config.documents import (
    Document,
    differences,
    dotted,
    read_yaml,
    to_yaml,
    write_yaml,
)
from cvledger.config.grids import check_grids
from cvledger.config.sections import write_sections
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.errors import UserError
from cvledger.data.splitting.settings import check_settings
from cvledger.ledger.mlflow.address import without_secrets
from cvledger.pipeline.watch import watch
from cvledger.project.workspace import address_of, enter_if_unseen


def run() -> None:
    current = read_yaml(layout.PARAMS) if layout.PARAMS.exists() else None
    if current and (clean := _uri_without_secrets(current)):
        current["tracking"]["uri"] = clean
        write_yaml(layout.PARAMS, current)
        raise _secret_refused(clean)
    composed, settings, replaced = _settle(current)
    if clean := _uri_without_secrets(settings) or _uri_without_secrets(composed):
        raise _secret_refused(clean)

    config = check(settings)
    check_settings(config.data, config.split, config.cv)
    check_grids(config)
    if not layout.data_file(config.data.path).is_file():
        hint = config.data.source or "Correct data.path, or fetch the file with `dvc pull`."
        raise UserError(f"data.path is {config.data.path}, and there is no such file. {hint}")
    address_of(config).check_reachable()
    enter_if_unseen(config)

    write_sections(layout.SETTINGS, config, watch(config))
    if current is None or to_yaml(current) != to_yaml(settings):
        write_yaml(layout.PARAMS, settings)
    write_yaml(layout.COMPOSED, composed)
    if replaced:
        say("conf/ has changed, and replaces these edits to params.yaml:", *replaced)


def _settle(current: Document | None) -> tuple[Document, Document, list[str]]:
    """Return what conf/ gives, the settings to use, and the edits to params.yaml that go."""
    in_experiment = "DVC_EXP_NAME" in os.environ
    last = read_yaml(layout.COMPOSED) if layout.COMPOSED.exists() else None
    if current is not None and in_experiment and not layout.is_joined():
        return compose_conf(layout.CONF), current, []  # DVC has composed, with its overrides.
    composed = compose_conf(layout.CONF)
    if current is None:
        return composed, composed, []
    unchanged = last is not None and to_yaml(last) == to_yaml(composed)
    if unchanged and not any(map(is_choice, current.values())):
        return composed, current, []
    if last is not None and (unchanged or in_experiment):
        return composed, carry_edits(layout.CONF, last, current), []
    edited = [at for at, _, _ in differences(last, current)]
    replaced = [
        f"  {dotted(at)}: {old!r} -> {new!r}"
        for at, old, new in differences(current, composed)
        if any(at[: len(edit)] == edit[: len(at)] for edit in edited)
    ]
    return composed, composed, replaced


def _uri_without_secrets(settings: Document) -> str | None:
    """Return the harmless part of tracking.uri, if it has another."""
    section = settings.get("tracking")
    uri = section.get("uri") if isinstance(section, dict) else None
    if isinstance(uri, str) and (clean := without_secrets(uri)).lower() != uri.rstrip("/").lower():
        return clean
    return None


def _secret_refused(clean: str) -> UserError:
    return UserError(
        "tracking.uri holds a password or token, which git and DVC would spread. Set it to "
        f"{clean}, and put the secret in the environment: MLFLOW_TRACKING_USERNAME and "
        "MLFLOW_TRACKING_PASSWORD, MLFLOW_TRACKING_TOKEN, or the whole URI in MLFLOW_TRACKING_URI. "
        "If a commit or a DVC experiment holds it already, change it."
    )
