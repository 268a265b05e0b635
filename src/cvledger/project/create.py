"""`cvledger init DIR`: a new git and DVC project on the user's table."""

import logging
import shutil
from pathlib import Path
from typing import Any

from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.errors import UserError
from cvledger.project.survey import survey
from cvledger.project.template import families_for, lay_out, template
from cvledger.project.tools import run_tool

_DVC_CONFIG = """\
[core]
    analytics = false
    check_update = false
[hydra]
    enabled = true
"""


def create(folder: Path, file: Path, given: dict[str, Any], metric: str | None) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(
            f"{folder} exists and is not an empty folder, and init overwrites nothing. "
            "Give a new folder, or use --here inside a git and DVC project."
        )
    schema = survey(file, given, metric)
    raw = layout.RAW / file.name
    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lay_out(folder, {"path": raw.as_posix(), **given}, schema, metric)
        shutil.copyfile(template() / "dvc.yaml", folder / "dvc.yaml")
        (folder / layout.RAW).mkdir(parents=True)
        shutil.copyfile(file, folder / raw)
        _put_under_version_control(folder, raw)
    except BaseException:
        shutil.rmtree(folder)
        if existed:
            folder.mkdir()
        raise
    families = " and ".join(families_for(schema))
    say(
        f"Made {folder}, with the families {families} and a sealed test set.",
        f"It reads its own copy of the table, {raw}. Make later edits to that file.",
        "To change how a column is read, edit conf/data/default.yaml there.",
        f"Next: cd {folder} && dvc repro",
    )


def _put_under_version_control(folder: Path, raw: Path) -> None:
    from dvc.repo import Repo

    logging.disable(logging.INFO)
    run_tool("git", "init", "--quiet", "--initial-branch=main", folder=folder)
    Repo.init(str(folder)).close()
    (folder / ".dvc/config").write_text(_DVC_CONFIG)
    # DVC keeps the table, so that pushing the project to a git host does not publish it.
    with Repo(str(folder)) as repository:
        repository.add(str((folder / raw).absolute()))
    identity = []
    try:
        run_tool("git", "var", "GIT_COMMITTER_IDENT", folder=folder)
    except UserError:
        identity = ["-c", "user.name=cvledger", "-c", "user.email=cvledger@localhost"]
    run_tool("git", "add", "--all", folder=folder)
    run_tool("git", *identity, "commit", "--quiet", "-m", "Start a cvledger project", folder=folder)
