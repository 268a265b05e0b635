"""Writing settings into a conf/ folder, in the files where a person would have written them."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from cvledger.config.compose import compose_conf
from cvledger.config.documents import Document, differences, put, read_yaml
from cvledger.config.editing import editing, literal
from cvledger.core.errors import UserError
from cvledger.core.files import write_text


@contextmanager
def draft_of(conf: Path) -> Iterator[Path]:
    """Yield a copy to work on, so that a failure leaves the folder as it was."""
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(shutil.copytree(conf, Path(scratch, "conf")))


def copy_back(draft: Path, conf: Path) -> list[str]:
    """Write the draft's changed files to the folder, and return them as `conf/...`."""
    changed = []
    for file in sorted(draft.rglob("*.yaml")):
        real = conf / file.relative_to(draft)
        if not real.exists() or real.read_bytes() != file.read_bytes():
            write_text(real, file.read_text(encoding="utf-8"))
            changed.append(str(real.relative_to(conf.parent)))
    return changed


def choices(conf: Path) -> dict[str, Any]:
    """Return the file, or for `model` the files, that config.yaml picks from each group."""
    defaults = read_yaml(conf / "config.yaml")["defaults"]
    return {k: v for item in defaults if isinstance(item, dict) for k, v in item.items()}


def choose(conf: Path, group: str, option: Any) -> None:
    if option != choices(conf).get(group):
        with editing(conf / "config.yaml") as config:
            for item in config["defaults"]:
                if isinstance(item, dict) and group in item:
                    item[group] = literal(option)


def choose_nearest(conf: Path, wanted: Document) -> None:
    """Pick the overlay, or else each group's file, that comes nearest to these settings."""
    _choose_nearest_file(conf, "experiment", wanted)
    if choices(conf).get("experiment"):
        return
    for group in [group for group in wanted if _distance(conf, wanted, group)]:
        if group == "model":
            _choose_families(conf, wanted["model"])
        else:
            _choose_nearest_file(conf, group, wanted)


def write_values(conf: Path, wanted: Document) -> None:
    """Write the values that differ into the overlay if there is one, else into the chosen files."""
    chosen = choices(conf)
    for address, _, value in differences(compose_conf(conf), wanted):
        group, option = "experiment", chosen.get("experiment")
        if not option:
            group, address = address[0], address[1:]
            option = _family_files(conf).get(address[0]) if group == "model" else chosen.get(group)
        if option and address:
            with editing(conf / group / f"{option}.yaml") as content:
                put(content, address, literal(value))


def choose_only(conf: Path, name: str, family: Document) -> None:
    """Make this the only family. No other family's definition is lost."""
    stem = _family_file(conf, name, family)
    choose(conf, "model", [stem])
    if not (overlay := choices(conf).get("experiment")):
        return
    file = conf / "experiment" / f"{overlay}.yaml"
    if "model" in read_yaml(file):  # It defines families, so a copy goes on without them.
        names = (f"{overlay}_promoted{number or ''}" for number in count())
        free = next(name for name in names if not file.with_stem(name).exists())
        file = Path(shutil.copy(file, file.with_stem(free)))
        choose(conf, "experiment", free)
    with editing(file) as content:
        content.pop("model", None)
        for item in content.get("defaults", []):
            if isinstance(item, dict) and "override /model" in item:
                item["override /model"] = literal([stem])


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


def _distance(conf: Path, wanted: Document, group: str, *overrides: str) -> int:
    found = differences(compose_conf(conf, overrides), wanted)
    return sum(group in ("experiment", address[0]) for address, _, _ in found)


def _choose_nearest_file(conf: Path, group: str, wanted: Document) -> None:
    distances = {choices(conf).get(group): _distance(conf, wanted, group)}
    for file in sorted((conf / group).glob("*.yaml")):
        with suppress(UserError):  # A broken file that nobody has chosen is no obstacle.
            distances.setdefault(file.stem, _distance(conf, wanted, group, f"{group}={file.stem}"))
    choose(conf, group, min(distances, key=distances.__getitem__))


def _choose_families(conf: Path, families: Document) -> None:
    files = _family_files(conf)
    stems = [files.get(name) or _family_file(conf, name, families[name]) for name in families]
    choose(conf, "model", list(dict.fromkeys(stems)))


def _family_files(conf: Path) -> dict[str, str]:
    """Return the file that defines each family: a chosen one, else its namesake, else any."""
    chosen = choices(conf).get("model") or []
    found = [
        (family, file.stem)
        for file in sorted((conf / "model").glob("*.yaml"))
        for family in read_yaml(file)
    ]
    return dict(sorted(found, key=lambda pair: (pair[1] in chosen, pair[0] == pair[1])))
