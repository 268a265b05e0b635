"""`cvledger promote`: an experiment's settings, written where a person would have written them."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from cvledger.config.check import check
from cvledger.config.compose import compose_conf
from cvledger.config.documents import (
    Document,
    differences,
    dotted,
    put,
    read_yaml,
    write_yaml,
)
from cvledger.config.editing import editing, literal
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.errors import UserError
from cvledger.core.files import write_text
from cvledger.project.tools import file_at, resolve_revision, run_tool


def promote_experiment(name: str) -> None:
    commit = resolve_revision(name)
    if (text := file_at(commit, layout.PARAMS)) is None:
        raise UserError(f"{name} has no {layout.PARAMS}, so there is nothing to promote.")
    wanted, before = read_yaml(layout.PARAMS, text), compose_conf(layout.CONF)
    check(wanted)
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(shutil.copytree(layout.CONF, Path(scratch, "conf")))
        _rewrite(draft, wanted)
        result = compose_conf(draft)
        if stuck := [dotted(address) for address, _, _ in differences(result, wanted)]:
            raise UserError(
                f"{', '.join(stuck)} cannot be written into conf/ as it is laid out. "
                f"Nothing was changed. `dvc exp apply {name}` restores the experiment itself."
            )
        changed = _copy_back(draft)
    write_yaml(layout.PARAMS, result)
    write_yaml(layout.COMPOSED, result)

    changes = [
        f"  {dotted(at)}: {_brief(old)} -> {_brief(new)}"
        for at, old, new in differences(before, result)
    ]
    say(
        *changes,
        f"Changed {', '.join(changed)}." if changed else "conf/ has these settings already.",
    )
    if code := run_tool("git", "diff", "--name-only", commit, "--", "*.py").split():
        say(f"The experiment ran with other code in {', '.join(code)}, which stays as it is here.")
    say("Next: `dvc repro`, then commit.")


def _rewrite(conf: Path, wanted: Document) -> None:
    """Pick the nearest file of each group, then write the values that still differ into it."""
    overlay = _pick(conf, "experiment", wanted)
    for group in [group for group in wanted if not overlay and _distance(conf, wanted, group)]:
        if group == "model":
            _pick_families(conf, wanted["model"])
        else:
            _pick(conf, group, wanted)
    for address, _, value in differences(compose_conf(conf), wanted):
        group = address[0]
        if overlay:
            file = conf / "experiment" / f"{overlay}.yaml"
        else:
            address = address[1:]
            option = _family_files(conf)[address[0]] if group == "model" else _chosen(conf, group)
            file = conf / group / f"{option}.yaml"
        with editing(file) as content:
            put(content, address, literal(value))


def _distance(conf: Path, wanted: Document, group: str, *overrides: str) -> int:
    found = differences(compose_conf(conf, overrides), wanted)
    return sum(group in ("experiment", address[0]) for address, _, _ in found)


def _pick(conf: Path, group: str, wanted: Document) -> Any:
    distances = {_chosen(conf, group): _distance(conf, wanted, group)}
    for file in sorted((conf / group).glob("*.yaml")):
        with suppress(UserError):  # A broken file that nobody has chosen is no obstacle.
            distances.setdefault(file.stem, _distance(conf, wanted, group, f"{group}={file.stem}"))
    return _choose(conf, group, min(distances, key=distances.__getitem__))


def _pick_families(conf: Path, families: Document) -> None:
    for family in families.keys() - _family_files(conf).keys():
        with editing(conf / "model" / f"{family}.yaml") as content:
            content[family] = literal(families[family])
    files = _family_files(conf)
    _choose(conf, "model", list(dict.fromkeys(files[family] for family in families)))


def _family_files(conf: Path) -> dict[str, str]:
    """Return the file that defines each family: a chosen one, else its namesake, else any."""
    chosen = _chosen(conf, "model") or []
    found = [
        (family, file.stem)
        for file in sorted((conf / "model").glob("*.yaml"))
        for family in read_yaml(file)
    ]
    return dict(sorted(found, key=lambda pair: (pair[1] in chosen, pair[0] == pair[1])))


def _chosen(conf: Path, group: str) -> Any:
    defaults = read_yaml(conf / "config.yaml")["defaults"]
    return next(
        (item[group] for item in defaults if isinstance(item, dict) and group in item), None
    )


def _choose(conf: Path, group: str, option: Any) -> Any:
    if option != _chosen(conf, group):
        with editing(conf / "config.yaml") as config:
            for item in config["defaults"]:
                if isinstance(item, dict) and group in item:
                    item[group] = literal(option)
    return option


def _copy_back(draft: Path) -> list[str]:
    changed = []
    for file in sorted(draft.rglob("*.yaml")):
        real = layout.CONF / file.relative_to(draft)
        if not real.exists() or real.read_bytes() != file.read_bytes():
            write_text(real, file.read_text(encoding="utf-8"))
            changed.append(str(real))
    return changed


def _brief(value: Any) -> str:
    return "{...}" if isinstance(value, dict) else repr(value)
