"""What a commit claims, and whether the pipeline has been run on what it holds."""

import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from cvledger.config.documents import read_yaml
from cvledger.core import layout
from cvledger.project.tools import run_tool
from cvledger.project.versions import (
    DATA_MARK,
    LockedStage,
    Versions,
    absolute,
    md5_of,
    md5_of_text,
)

_CLAIMED = (layout.CONF, Path("src"), layout.PARAMS, layout.APPROVALS, layout.SUMMARY)
_MARK_OF_FORMAT_1 = md5_of_text("DVC watches that file itself.\n")  # It tells no version.


def commit_time() -> int:
    """Return milliseconds since 1970 at the end of the last commit's second."""
    return int(run_tool("git", "show", "--no-patch", "--format=%ct", "HEAD")) * 1000 + 999


def edited_since_the_run() -> list[str]:
    """Return the last commit's settings, code, data and summary that differ from its dvc.lock.

    git alone is needed. A data file that git does not hold is also compared where it is at hand.
    """
    top = Path(run_tool("git", "rev-parse", "--show-toplevel").strip())
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch).resolve()
        run_tool("git", "clone", "--quiet", "--shared", str(top), str(clone))
        project = clone / Path.cwd().relative_to(top)
        repository = clone / layout.repository().relative_to(top)
        if not (repository / "dvc.lock").exists():
            return []
        edited = [*_edited_files(repository, project), *_edited_inputs(repository, project)]
    inmost = [path for path in edited if not any(path in other.parents for other in edited)]
    shown = (os.path.relpath(p, project) if clone in p.parents else str(p) for p in inmost)
    return list(dict.fromkeys(shown))


def _edited_files(repository: Path, project: Path) -> list[Path]:
    """Ask DVC about the files and folders that git holds in full."""
    names = [layout.stage_name(name) for name in layout.STAGES]
    status = json.loads(run_tool("dvc", "status", "--json", *names, folder=repository))
    changed = {
        repository / path
        for stage in status.values()
        for part in stage
        if isinstance(part, dict)
        for kind in part.values()
        for path, how in kind.items()
        if how != "deleted"
    }
    return [project / path for path in _CLAIMED if project / path in changed]


def _edited_inputs(repository: Path, project: Path) -> Iterator[Path]:
    """Yield the inputs of the stages, and of those upstream, that are not the ones they ran on."""
    versions = Versions(repository)
    names = [layout.stage_name(name) for name in layout.STAGES]
    ours = [s for s in versions.stages if s.name in names and _writes_in(s, project)]
    given = Path(str(read_yaml(project / layout.PARAMS)["data"]["path"])).expanduser()
    here = file = absolute(given)
    if here.is_relative_to(layout.repository()):
        file = repository / here.relative_to(layout.repository())

    for stage in _with_upstream(ours, file, versions):
        for path, used in stage.deps.items():
            now = None if stage.frozen else versions.committed(path)
            # A folder with another number of files held some that are in neither git nor DVC.
            if now and now.n_files == used.n_files and now.md5 != used.md5:
                yield path

    marks = [s.outs[project / DATA_MARK].md5 for s in ours if project / DATA_MARK in s.outs]
    mark = next((md5 for md5 in marks if md5 != _MARK_OF_FORMAT_1), None)
    if folder := versions.of_folder_around(file):
        found = {md5_of_text(folder.md5)} if mark else set()
    else:
        found = {version.md5} if (version := versions.committed(file)) else set()
        if here.is_file() and not (file != here and file.exists()):
            found.add(md5_of(here))
    if len({*found, mark} - {None}) > 1:
        yield file


def _writes_in(stage: LockedStage, folder: Path) -> bool:
    return any(folder in out.parents for out in stage.outs)


def _with_upstream(ours: list[LockedStage], data: Path, versions: Versions) -> list[LockedStage]:
    stages, inputs = list(ours), [data, *(path for stage in ours for path in stage.deps)]
    for path in inputs:  # It grows on the way.
        for stage in versions.stages:
            feeds = any(path.is_relative_to(out) or path in out.parents for out in stage.outs)
            if feeds and stage not in stages:
                stages.append(stage)
                inputs += () if stage.frozen else stage.deps
    return stages
