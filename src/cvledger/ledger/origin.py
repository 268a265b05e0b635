"""Who is running this, from which commit, and from which script or notebook."""

import getpass
import os
import subprocess
import sys
import time
from pathlib import Path

from cvledger.ledger.records import Origin


def git(root: Path, *arguments: str) -> str:
    """Return what a git command prints, or nothing if it fails."""
    done = subprocess.run(
        ["git", *arguments], cwd=root, capture_output=True, encoding="utf-8", check=False
    )
    return done.stdout.strip() if done.returncode == 0 else ""


def now() -> int:
    return int(time.time() * 1000)


def current_origin(root: Path, source: str = "") -> Origin:
    return Origin(
        time=now(),
        user=git(root, "config", "user.name") or getpass.getuser(),
        commit=os.environ.get("DVC_EXP_BASELINE_REV") or git(root, "rev-parse", "HEAD"),
        project=git(root, "rev-list", "--max-parents=0", "HEAD").rpartition("\n")[2],
        dvc_experiment=os.environ.get("DVC_EXP_NAME", ""),
        source=source,
    )


def running_file(root: Path) -> str:
    """Name the script or the notebook of this process, without the folders above the project."""
    main = vars(sys.modules["__main__"])
    # Jupyter's server and VS Code each tell the kernel its notebook. Other runners do not.
    named = main.get("__session__") or main.get("__vsc_ipynb_file__") or main.get("__file__")
    if str(main.get("__package__")).startswith("joblib."):  # A worker has its parent's arguments.
        named = sys.argv[0] if sys.argv[0].endswith(".py") else None
        if not named or "ipykernel" in named:
            named = os.environ.get("JPY_SESSION_NAME") or "a joblib worker"
    if not (named := named or os.environ.get("JPY_SESSION_NAME")):
        return "a notebook" if "ipykernel" in sys.modules else "a Python prompt"
    path = Path(named).resolve()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
