"""Running git and DVC for the user."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from cvledger.core.errors import UserError


def _environment() -> dict[str, str]:
    # dvc.yaml calls `cvledger`, which must be this one.
    return {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def run_tool(*command: str, folder: Path | None = None) -> str:
    """Return what the command prints, or raise with what it complained of."""
    done = subprocess.run(
        command, cwd=folder, env=_environment(), capture_output=True, encoding="utf-8", check=False
    )
    if done.returncode:
        raise UserError(f"`{' '.join(command)}` failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout


def reproduce(stage: str, folder: Path) -> None:
    """Bring a stage up to date, with DVC's output on the terminal."""
    if subprocess.call(["dvc", "repro", stage], cwd=folder, env=_environment()):
        raise UserError(f"`dvc repro {stage}` failed. Its message is above.")


def resolve_revision(name: str) -> str:
    """Return the commit that a git revision or a DVC experiment's name stands for."""
    refs = run_tool(
        "git",
        "for-each-ref",
        "--sort=-committerdate",
        "--format=%(objectname) %(refname)",
        "refs/exps",
    )
    commits = dict.fromkeys(
        line.split()[0] for line in refs.splitlines() if line.endswith(f"/{name}")
    )
    if commits:
        return next(iter(commits))
    try:
        return run_tool(
            "git", "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"
        ).strip()
    except UserError:
        raise UserError(
            f"{name} is neither a git revision nor a DVC experiment. `dvc exp list -A` names them."
        ) from None


def names_revision(name: str) -> bool:
    try:
        return bool(resolve_revision(name))
    except UserError:
        return False


def file_at(commit: str, path: Path) -> str | None:
    """Return the text that a file of the project has in a commit, if it is there."""
    try:
        return run_tool("git", "show", f"{commit}:./{path.as_posix()}")
    except UserError:
        return None


def folder_at(commit: str, folder: Path, scratch: Path) -> Path:
    """Write a folder of the project, as a commit has it, into `scratch`, and return the copy."""
    archive = scratch / "folder.zip"
    run_tool("git", "archive", "--output", str(archive), commit, "--", folder.as_posix())
    shutil.unpack_archive(archive, scratch)
    return scratch / folder
