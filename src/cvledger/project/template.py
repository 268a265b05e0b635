"""A new project's files: the checkout's own, without its examples, and set to the user's table."""

import shutil
from pathlib import Path
from typing import Any

from cvledger.config.compose import compose_conf
from cvledger.config.documents import to_yaml, write_yaml
from cvledger.config.editing import editing, literal
from cvledger.config.grids import LOG_TARGET
from cvledger.core import layout
from cvledger.core.files import write_text
from cvledger.data.table import Schema
from cvledger.ledger.approvals import HEADER

DATA_SETTINGS = layout.CONF / "data/default.yaml"
_EXAMPLES = ("credit.yaml", "example.yaml", "imdb_*", "churn_*")
_OWN_CODE = (
    "Modules in this folder can be named in conf/, and an edit to one reruns what uses it.\n"
)


def template() -> Path:
    """Return the folder with conf/ and dvc.yaml: inside a wheel, or the checkout's root."""
    package = Path(__file__).parents[1]
    return package / "template" if (package / "template").is_dir() else package.parents[1]


def families_for(schema: Schema) -> list[str]:
    kinds = set(schema.features.values())
    if kinds == {"text"}:
        return ["bag_of_words"]
    return ["logistic" if schema.classes else "ridge", "boosting"]


def lay_out(
    folder: Path,
    data: dict[str, Any],
    schema: Schema,
    metric: str | None,
    *,
    log_target: bool = False,
) -> None:
    """Write all of a project but its dvc.yaml and its data.

    With `log_target`, its families try the target's logarithm too.
    """
    conf = folder / layout.CONF
    shutil.copytree(template() / layout.CONF, conf, ignore=shutil.ignore_patterns(*_EXAMPLES))
    for name in (".gitignore", ".dvcignore"):
        shutil.copyfile(template() / name, folder / name)
    write_text(folder / "src/README.md", _OWN_CODE)
    write_text(folder / layout.APPROVALS, HEADER)

    choices = {
        "data": "default",
        "split": "default",
        "test": "sealed",
        "model": families_for(schema),
    }
    with editing(conf / "config.yaml") as config:
        for item in config["defaults"][1:]:
            item |= literal({group: choices[group] for group in item if group in choices})
    for name in families_for(schema) if log_target else ():
        with editing(conf / "model" / f"{name}.yaml") as file:
            file[name]["regression"].setdefault("grid", {})[LOG_TARGET] = literal([False, True])
    with editing(folder / DATA_SETTINGS) as section:
        section.update(literal({**data, "columns": schema.kinds}))
    with editing(conf / "search/default.yaml") as section:
        section["metric"] = metric
    settings = compose_conf(conf)
    write_text(folder / layout.PARAMS, to_yaml(settings))
    write_yaml(folder / layout.COMPOSED, settings)
