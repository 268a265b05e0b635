"""conf/ to params.yaml, checked before any work starts."""

from pathlib import Path

from cvledger.config.documents import read_yaml, to_yaml, write_yaml
from cvledger.config.sections import write_sections
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.pipeline.watch import watch
from cvledger.project.settings import checked, refuse_secret, settle, uri_without_secrets
from cvledger.project.workspace import address_of, clear_leftovers, enter_if_unseen


def run() -> None:
    current = read_yaml(layout.PARAMS) if layout.PARAMS.exists() else None
    if current and (clean := uri_without_secrets(current)):
        write_yaml(layout.PARAMS, current | {"tracking": current["tracking"] | {"uri": clean}})
        refuse_secret(current)
    composed, settings, replaced = settle(Path())
    refuse_secret(composed)
    config = checked(settings, Path())
    address_of(config).check_reachable()
    clear_leftovers()
    enter_if_unseen(config)
    write_sections(layout.SETTINGS, config, watch(config))
    if current is None or to_yaml(current) != to_yaml(settings):
        write_yaml(layout.PARAMS, settings)
    write_yaml(layout.COMPOSED, composed)
    if replaced:
        say("conf/ has changed, and replaces these edits to params.yaml:", *replaced)
