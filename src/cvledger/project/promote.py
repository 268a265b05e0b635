"""`cvledger promote`: an experiment's settings, written where a person would have written them."""

import copy
import re
import shutil
import tempfile
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from cvledger.config.check import check
from cvledger.config.compose import carry_edits, compose_conf
from cvledger.config.documents import (
    Address,
    Document,
    differences,
    dotted,
    put,
    read_yaml,
    to_yaml,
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
        changed = _copy_back(draft, Path())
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


def write_family(root: Path, name: str, family: Document, search: Document) -> list[str]:
    """Make `family` the project's only one, set keys of `search`, and return the changed files.

    Where conf/model/NAME.yaml holds something else, the family goes to NAME_2.yaml. Edits to
    other settings in params.yaml stay in force. Paths are relative to `root`.
    """
    if not re.fullmatch(r"[A-Za-z_][\w-]*", name):
        raise UserError(f"'{name}' cannot name a family. Use letters, digits, _ and -.")
    before = compose_conf(root / layout.CONF)
    current = _settings_in_force(root, before)
    values = {("search", key): value for key, value in search.items()}
    if isinstance(current.get("test", {}).get("candidates"), str):
        values["test", "candidates"] = 1  # One candidate makes no curve along a parameter.
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(shutil.copytree(root / layout.CONF, Path(scratch, "conf")))
        _choose_only(draft, _family_file(draft, name, family))
        for address, value in values.items():
            _write_setting(draft, address, value)
        composed = compose_conf(draft)
        if composed["model"] != {name: family}:
            raise UserError(
                f"{name} cannot be made the only family, since conf/ sets `model` outside "
                "conf/model/. Move those lines to a file there. Nothing was changed."
            )
        for address, value in {("model",): composed["model"], **values}.items():
            put(current, address, value)
        check(current)
        changed = _copy_back(draft, root)
    for file, document in {layout.PARAMS: current, layout.COMPOSED: composed}.items():
        if not (root / file).exists() or to_yaml(read_yaml(root / file)) != to_yaml(document):
            write_yaml(root / file, document)
            changed.append(str(file))
    return changed


def _settings_in_force(root: Path, composed: Document) -> Document:
    """Return the settings of the next run: edits to params.yaml hold until conf/ changes."""
    params, last = root / layout.PARAMS, root / layout.COMPOSED
    if params.exists() and last.exists() and to_yaml(read_yaml(last)) == to_yaml(composed):
        return carry_edits(root / layout.CONF, composed, read_yaml(params))
    return copy.deepcopy(composed)


def _family_file(conf: Path, name: str, family: Document) -> str:
    """Return the name of a file in conf/model/ that holds just this family, new if need be."""
    for stem in chain([name], (f"{name}_{number}" for number in count(2))):
        file = conf / "model" / f"{stem}.yaml"
        if not file.exists():
            with editing(file) as content:
                content[name] = literal(family)
            break
        with suppress(UserError):
            if not any(differences(read_yaml(file), {name: family})):
                break
    return stem


def _choose_only(conf: Path, stem: str) -> None:
    _choose(conf, "model", [stem])
    if not (overlay := _chosen(conf, "experiment")):
        return
    file = conf / "experiment" / f"{overlay}.yaml"
    if "model" in read_yaml(file):  # Its families would be lost, so a copy goes on without them.
        names = (f"{overlay}_promoted{number or ''}" for number in count())
        free = next(name for name in names if not file.with_stem(name).exists())
        file = Path(shutil.copy(file, file.with_stem(_choose(conf, "experiment", free))))
    with editing(file) as content:
        content.pop("model", None)
        for item in content.get("defaults", []):
            if isinstance(item, dict) and "override /model" in item:
                item["override /model"] = literal([stem])


def _write_setting(conf: Path, address: Address, value: Any) -> None:
    """Write one value into the overlay if there is one, else into its group's chosen file."""
    wanted = compose_conf(conf)
    put(wanted, address, value)
    _write_values(conf, wanted)


def _rewrite(conf: Path, wanted: Document) -> None:
    """Pick the nearest file of each group, then write the values that still differ into it."""
    overlay = _pick(conf, "experiment", wanted)
    for group in [group for group in wanted if not overlay and _distance(conf, wanted, group)]:
        if group == "model":
            _pick_families(conf, wanted["model"])
        else:
            _pick(conf, group, wanted)
    _write_values(conf, wanted)


def _write_values(conf: Path, wanted: Document) -> None:
    overlay = _chosen(conf, "experiment")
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


def _copy_back(draft: Path, root: Path) -> list[str]:
    changed = []
    for file in sorted(draft.rglob("*.yaml")):
        real = root / layout.CONF / file.relative_to(draft)
        if not real.exists() or real.read_bytes() != file.read_bytes():
            write_text(real, file.read_text(encoding="utf-8"))
            changed.append(str(real.relative_to(root)))
    return changed


def _brief(value: Any) -> str:
    return "{...}" if isinstance(value, dict) else repr(value)
