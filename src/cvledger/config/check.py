"""Checks of the settings that need no data, each with a message that names the setting."""

from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from cvledger.config.documents import Document, dotted, leaves
from cvledger.config.schema import Config
from cvledger.core.errors import UserError, suggest


def check(document: Document) -> Config:
    if isinstance(document.get("experiment"), dict):
        raise UserError(
            "The file that `experiment` picks from conf/experiment/ would be ignored. "
            "Make its first line `# @package _global_`."
        )
    for address, value in leaves(document):
        if value == "???":
            raise UserError(f"{dotted(address)} is still ???. Give it a value in conf/.")
    families = document.get("model")
    if isinstance(families, dict) and "steps" in families:
        raise UserError(
            "model.steps has no family around it. Start the file in conf/model/ with a name, "
            "such as `mine:`, and indent `steps` and `grid` under it."
        )
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and the first is the better message.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise UserError(_explain(faults[0], document)) from None


def _explain(fault: Any, document: Document) -> str:
    place = fault["loc"]
    if fault["type"] == "missing":
        return f"{dotted(place)} is missing. Give it a value in conf/."
    if fault["type"] == "extra_forbidden":
        return f"{dotted(place)} is not a setting. {suggest(place[-1], _keys_at(place[:-1]))}"
    if place == ("model",) and not fault["input"]:
        return "model has no family. Pick one or more from conf/model/ in conf/config.yaml."
    rule = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{dotted(_known_part(place, document))} is {fault['input']!r}: {rule}."


def _known_part(place: tuple[Any, ...], document: Any) -> tuple[Any, ...]:
    """Cut off the names that pydantic appends for the branches of a union."""
    for depth, key in enumerate(place):
        if not isinstance(document, dict) or key not in document:
            return place[:depth]
        document = document[key]
    return place


def _keys_at(place: tuple[Any, ...]) -> list[str]:
    section: Any = Config
    for key in place:
        if field := section.model_fields.get(key):
            options = (field.annotation, *get_args(field.annotation))
            section = next((option for option in options if _is_section(option)), section)
    return list(section.model_fields)


def _is_section(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)
