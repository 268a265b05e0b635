"""Making DVC notice what dvc.yaml cannot name ahead: libraries, own code, a file elsewhere.

Two outputs of `compose` do that with symbolic links. One is a link to the user's file, which DVC
hashes. The other is reached by a way through each library's folder of metadata: an upgrade renames
that folder, and DVC takes the output for deleted. Either way `compose` reruns. It writes versions
and digests into the files of the sections concerned, and those stages follow.
"""

import hashlib
import os
from itertools import pairwise
from pathlib import Path

from ruamel.yaml import YAML

from cvledger.config.documents import Document
from cvledger.config.editing import editing
from cvledger.config.objects import modules_named, scorer_modules
from cvledger.config.schema import Config
from cvledger.core import layout
from cvledger.core.code import code_digest, libraries, own_files
from cvledger.core.console import say
from cvledger.core.files import write_text

_DATA_LINK = layout.LOCAL / "file-named-in-data.path"
_READERS = ["cvledger", "numpy", "pandas", "pyarrow", "clevercsv", "python_calamine"]
_LEARNERS = ["cvledger", "numpy", "pandas", "scipy", "sklearn"]


def watch(config: Config) -> dict[str, Document]:
    """Set the links, and return what each section rests on besides its settings."""
    modules = {
        "data": _READERS,
        "model": [*_LEARNERS, *modules_named(config.model_dump()["model"])],
        "search": scorer_modules(config),
    }
    rests_on: dict[str, Document] = {}
    metadata: set[Path] = set()
    for section, names in modules.items():
        used = libraries(names)
        metadata |= {file for _, file in used.values()}
        versions = {name: version for name, (version, _) in used.items()}
        code = code_digest(names, source_folder=Path("src"))
        rests_on[section] = {"libraries": versions, "code": code}
    _watch_folders(sorted({file.parent.resolve() for file in metadata}))

    file = layout.data_file(config.data.path).absolute()
    if _is_dependency(Path(config.data.path)):
        write_text(_DATA_LINK, "DVC watches that file itself.\n")
    else:
        _link(_DATA_LINK, str(file))
        with file.open("rb") as content:
            rests_on["data"]["file"] = hashlib.file_digest(content, "sha256").hexdigest()
    for module in own_files(modules["model"] + modules["search"]).values():
        if not _is_dependency(module):
            _depend_on(module)
    return rests_on


def _watch_folders(folders: list[Path]) -> None:
    # The way ends in a folder of our own, since DVC deletes an output before its stage runs.
    end = (layout.LOCAL / "marks").resolve()
    write_text(end / "unchanged", "The libraries are as `compose` found them.\n")
    hops = [os.path.relpath(second, first) for first, second in pairwise([*folders, end])]
    _link(layout.LOCAL / "libraries", "/".join([str(folders[0]), *hops]))


def _link(link: Path, target: str) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def _is_dependency(file: Path) -> bool:
    pipeline = YAML().load(layout.repository() / "dvc.yaml")
    listed = pipeline["stages"][layout.stage_name("compose")]["deps"]
    return any(_whole(file).is_relative_to(_whole(Path(dep))) for dep in listed)


def _whole(path: Path) -> Path:
    """Return the absolute path with links left as they are: DVC's cache may be behind one."""
    return Path(os.path.normpath(path.absolute()))


def _depend_on(module: Path) -> None:
    """Add an own module that lies outside src/ to the dependencies of `compose`."""
    stage, path = layout.stage_name("compose"), os.path.relpath(module)
    if module.is_relative_to(layout.repository()):
        with editing(layout.repository() / "dvc.yaml") as pipeline:
            pipeline["stages"][stage]["deps"].append(path)
        say(f"dvc.yaml: {stage} now depends on {path}, so an edit reruns it.")
    else:
        say(f"{module} is outside the repository. After an edit, run `dvc repro -f {stage}`.")
