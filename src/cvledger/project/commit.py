"""What a commit claims, and whether the pipeline has been run on what it holds."""

import json
import tempfile
from pathlib import Path

from cvledger.core import layout
from cvledger.project.tools import run_tool

_CLAIMED = (layout.CONF, Path("src"), layout.PARAMS, layout.APPROVALS, layout.SUMMARY)


def commit_time() -> int:
    """Return milliseconds since 1970 at the end of the last commit's second."""
    return int(run_tool("git", "show", "--no-patch", "--format=%ct", "HEAD")) * 1000 + 999


def edited_since_the_run() -> list[str]:
    """Return the last commit's settings, code and summary that differ from its dvc.lock."""
    top = Path(run_tool("git", "rev-parse", "--show-toplevel").strip())
    with tempfile.TemporaryDirectory() as scratch:
        run_tool("git", "clone", "--quiet", "--shared", str(top), scratch)
        root = Path(scratch, layout.repository().relative_to(top))
        if not (root / "dvc.lock").exists():
            return []
        names = [layout.stage_name(name) for name in layout.STAGES]
        status = json.loads(run_tool("dvc", "status", "--json", *names, folder=root))
    changes = {
        Path(path): how
        for stage in status.values()
        for part in stage
        if isinstance(part, dict)
        for kind in part.values()
        for path, how in kind.items()
    }
    within = Path.cwd().relative_to(layout.repository())
    return [str(path) for path in _CLAIMED if changes.get(within / path, "deleted") != "deleted"]
