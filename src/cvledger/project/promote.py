"""`cvledger promote`: an experiment's settings, or one try's family, made to last in conf/."""

import copy
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cvledger.config.check import check
from cvledger.config.compose import compose_conf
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
from cvledger.config.rewriting import (
    choices,
    choose,
    choose_nearest,
    choose_only,
    copy_back,
    draft_of,
    write_values,
)
from cvledger.config.schema import CVConfig
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.errors import UserError
from cvledger.project.settings import settle
from cvledger.project.tools import file_at, folder_at, resolve_revision, run_tool


def promote_experiment(name: str) -> None:
    """Write what the experiment changed against its own conf/. Later edits of conf/ stay."""
    commit = resolve_revision(name)
    if (text := file_at(commit, layout.PARAMS)) is None:
        raise UserError(f"{name} has no {layout.PARAMS}, so there is nothing to promote.")
    theirs, before = read_yaml(layout.PARAMS, text), compose_conf(layout.CONF)
    check(theirs)
    with tempfile.TemporaryDirectory() as scratch, draft_of(layout.CONF) as draft:
        wanted, replaced = _merge(folder_at(commit, layout.CONF, Path(scratch)), theirs, draft)
        write_values(draft, wanted)
        result = compose_conf(draft)
        if stuck := _changes(result, wanted):
            raise UserError(
                f"{', '.join(map(dotted, stuck))} cannot be written into conf/ as it is laid out. "
                f"Nothing was changed. `dvc exp apply {name}` restores the experiment itself."
            )
        check(result)
        changed = copy_back(draft, layout.CONF)
    write_yaml(layout.PARAMS, result)
    write_yaml(layout.COMPOSED, result)

    say(
        *_described(before, result),
        f"Changed {', '.join(changed)}." if changed else "conf/ has its overrides already.",
    )
    if replaced:
        settings = ", ".join(map(dotted, replaced))
        say(f"Both the experiment and a later edit changed {settings}. The experiment's holds.")
    if kept := _described(theirs, result):
        say("conf/ keeps these differences from the experiment, so its result may differ:", *kept)
    if code := run_tool("git", "diff", "--name-only", commit, "--", "*.py").split():
        say(f"The experiment ran with other code in {', '.join(code)}, which stays as it is here.")
    say("Next: `dvc repro`, then commit.")


def _merge(old: Path, theirs: Document, conf: Path) -> tuple[Document, list[Address]]:
    """Repeat in `conf` the files that an experiment picked. `old` is a copy of its own conf/.

    Return the settings with both its overrides and the edits made since, and the edits that give
    way because it changed the same setting.
    """
    base, now, chosen_then, chosen_now = (
        compose_conf(old),
        compose_conf(conf),
        choices(old),
        choices(conf),
    )
    choose_nearest(old, theirs)
    picked = {group: o for group, o in choices(old).items() if o != chosen_then[group]}
    for group, option in picked.items():
        options = option if isinstance(option, list) else [option] if option else []
        for file in (Path(group, f"{stem}.yaml") for stem in options):
            if not (conf / file).exists():
                (conf / group).mkdir(exist_ok=True)
                shutil.copy(old / file, conf / file)
        if group == "model":  # Families that were added or removed since stay so.
            then, since = chosen_then[group] or [], chosen_now.get(group) or []
            option = [stem for stem in options if stem in since or stem not in then]
            option += [stem for stem in since if stem not in then and stem not in option]
            option = option or options
        choose(conf, group, option)

    by_experiment, by_edits = _changes(base, theirs), _changes(base, now)
    # The keys of two files in a group, such as two schemes of folds, need not go together.
    rechosen = [(g,) for g in picked if g != "model" and chosen_now.get(g) != chosen_then[g]]
    edits = {at: v for at, v in by_edits.items() if not _overlaps(at, [*by_experiment, *rechosen])}
    start = _with(compose_conf(conf), edits)
    overrides = _changes(compose_conf(old), theirs)
    # An override of a family that has been removed since has nothing left to change.
    gone = [("model", name) for name in theirs["model"] if name not in start["model"]]
    gone = [family for family in gone if family not in overrides]
    overrides = {at: value for at, value in overrides.items() if not _overlaps(at, gone)}
    wanted = _with(start, overrides)

    in_picked_files = [at for at in _changes(compose_conf(old), start) if at in overrides]
    undone = [*_changes(now, wanted)]
    replaced = [at for at in by_edits if _overlaps(at, undone)]
    replaced += [at for at in in_picked_files if at in _changes(start, wanted)]
    return wanted, list(dict.fromkeys(replaced))


def _changes(old: Document, new: Document) -> dict[Address, Any]:
    return {address: value for address, _, value in differences(old, new)}


def _overlaps(address: Address, others: Iterable[Address]) -> bool:
    """Tell whether one of the others is this setting, a part of it, or a section around it."""
    return any(address[: len(other)] == other[: len(address)] for other in others)


def _with(settings: Document, values: dict[Address, Any]) -> Document:
    settings = copy.deepcopy(settings)
    for address, value in values.items():
        put(settings, address, value)
    return settings


def _described(old: Document, new: Document) -> list[str]:
    def brief(value: Any) -> str:
        return "{...}" if isinstance(value, dict) else repr(value)

    return [f"  {dotted(at)}: {brief(a)} -> {brief(b)}" for at, a, b in differences(old, new)]


def write_family(
    root: Path, name: str, family: Document, search: Document, cv: CVConfig | None = None
) -> list[str]:
    """Make `family` the project's only one, set keys of `search`, and return the changed files.

    Where conf/model/NAME.yaml holds something else, the family goes to NAME_2.yaml. The folds
    become `cv`, if given. Edits to other settings in params.yaml stay in force. Paths are relative
    to `root`.
    """
    if not re.fullmatch(r"[A-Za-z_][\w-]*", name):
        raise UserError(f"'{name}' cannot name a family. Use letters, digits, _ and -.")
    current = settle(root)[1]
    values: dict[Address, Any] = {("search", key): value for key, value in search.items()}
    if isinstance(current.get("test", {}).get("candidates"), str):
        values["test", "candidates"] = 1  # One candidate makes no curve along a parameter.
    with draft_of(root / layout.CONF) as draft:
        choose_only(draft, name, family)
        if other_folds := cv is not None and cv != check(current).cv:
            values |= _choose_folds(draft, cv)
        write_values(draft, _with(compose_conf(draft), values))
        composed = compose_conf(draft)
        current |= {"cv": composed["cv"]} if other_folds else {}
        if composed["model"] != {name: family}:
            raise UserError(
                f"{name} cannot be made the only family, since conf/ sets `model` outside "
                "conf/model/. Move those lines to a file there. Nothing was changed."
            )
        current = _with(current, values) | {"model": composed["model"]}
        check(current)
        changed = copy_back(draft, root / layout.CONF)
    for file, document in {layout.PARAMS: current, layout.COMPOSED: composed}.items():
        if not (root / file).exists() or to_yaml(read_yaml(root / file)) != to_yaml(document):
            write_yaml(root / file, document)
            changed.append(str(file))
    return changed


def _choose_folds(conf: Path, cv: CVConfig) -> dict[Address, Any]:
    """Pick the scheme's file, and return the values in which it still differs."""
    if (conf / "cv" / f"{cv.scheme}.yaml").exists():
        choose(conf, "cv", cv.scheme)
    there = CVConfig(**compose_conf(conf).get("cv", {}))
    return {("cv", key): value for key, value in cv if value != getattr(there, key)}
