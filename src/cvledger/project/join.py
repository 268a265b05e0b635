"""`cvledger init --here`: the stages, added to a project that has its own pipeline.

DVC's Hydra settings hold for a whole repository and would rewrite its params.yaml. So they stay
as they are, and cvledger's files go in a subfolder, with a params.yaml of their own.
"""

import difflib
import os
import shutil
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from cvledger.config.editing import editing
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.errors import UserError
from cvledger.project.survey import how_to_predict, survey, tell
from cvledger.project.template import DATA_SETTINGS, lay_out, template

_PIPELINE = Path("dvc.yaml")


def join(file: Path, given: dict[str, Any], metric: str | None) -> None:
    file = _in_repository(file)
    files = {"path": file}
    if second := given.get("test_data"):
        files["test_path"] = _in_repository(second)
    for each in files.values():
        if reason := _obstacle(each, given):
            raise UserError(f"{reason} Nothing was changed.")
    found = survey(file, given, metric)
    tell(found, file.name, layout.JOINED / DATA_SETTINGS)
    if found.unlabelled:
        say(how_to_predict(files.pop("test_path").relative_to(Path.cwd().resolve())))
    home = layout.JOINED.resolve()
    paths = {key: Path(os.path.relpath(each, home)).as_posix() for key, each in files.items()}
    before = _PIPELINE.read_bytes() if _PIPELINE.exists() else None
    try:
        lay_out(layout.JOINED, found.data | paths, found.schema, metric, log_target=found.skewed)
        with editing(_PIPELINE) as pipeline:
            _add_stages(pipeline, list(paths.values()))
        _check_graph()
    except BaseException:
        shutil.rmtree(layout.JOINED, ignore_errors=True)
        _PIPELINE.unlink(missing_ok=True) if before is None else _PIPELINE.write_bytes(before)
        raise
    old, new = (before or b"").decode().splitlines(), _PIPELINE.read_text("utf-8").splitlines()
    say(
        "",
        *difflib.unified_diff(old, new, "dvc.yaml", "dvc.yaml", lineterm="", n=1),
        "",
        f"Changed dvc.yaml as shown. Added {layout.JOINED}/, with its own conf/ and params.yaml.",
        "Next: commit both, then run `dvc repro`.",
    )


def _in_repository(file: Path) -> Path:
    """Return the file's path from the repository's root, following no link that lies inside it.

    DVC may keep a tracked file as a link into its cache, where no update would ever arrive.
    """
    file, root = Path(os.path.abspath(file)), Path.cwd().resolve()  # noqa: PTH100
    for parent in reversed(file.parents):
        if parent.resolve().is_relative_to(root):
            return parent.resolve() / file.relative_to(parent)
    return file


def _obstacle(file: Path, given: dict[str, Any]) -> str | None:
    if not Path(".dvc").is_dir() or not any(
        (p / ".git").exists() for p in (Path.cwd(), *Path.cwd().parents)
    ):
        return "--here needs the root of a git and DVC project. For a new one, give a folder."
    if layout.JOINED.exists():
        return f"{layout.JOINED}/ exists, and init overwrites nothing."
    if not given.get("id"):
        return (
            "--here needs --id COLUMN. Upstream stages recompute columns, and only a key keeps "
            "each row's history through that."
        )
    if not file.is_relative_to(Path.cwd().resolve()):
        return f"{file} is outside this repository. Bring it in first, with `dvc add` or a stage."
    if "${" in str(file):
        return f"DVC would read the ${{ in {file} as a variable. Rename the file."
    try:
        stages = (YAML().load(_PIPELINE) or {}).get("stages") or {} if _PIPELINE.exists() else {}
    except (YAMLError, AttributeError) as error:
        return f"dvc.yaml cannot be read: {error}"
    if taken := [name for name in stages if name.startswith(layout.JOINED_PREFIX)]:
        return f"dvc.yaml already has a stage named {taken[0]}."
    return None


def _add_stages(pipeline: Any, data: list[str]) -> None:
    ours = YAML().load(template() / _PIPELINE)
    if not pipeline.get("stages"):
        pipeline["stages"] = {}
    for name, stage in ours["stages"].items():
        stage.insert(1, "wdir", layout.JOINED.as_posix())
        if layout.RAW.as_posix() in stage["deps"]:
            at = stage["deps"].index(layout.RAW.as_posix())
            stage["deps"][at] = data[0]
            stage["deps"].extend(data[1:])
        pipeline["stages"][layout.JOINED_PREFIX + name] = stage
    for plot in ours.get("plots", []):
        pipeline.setdefault("plots", []).append(_moved(plot))


def _moved(part: Any) -> Any:
    """Return a plot's definition with its files' paths led into the subfolder."""
    if isinstance(part, dict):
        return {_moved(key): _moved(value) for key, value in part.items()}
    if isinstance(part, str) and part.startswith(layout.PLOTS.as_posix()):
        return (layout.JOINED / part).as_posix()
    return part


def _check_graph() -> None:
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    try:
        with Repo() as repository:
            repository.index.check_graph()
    except DvcException as error:
        raise UserError(f"DVC refuses the joined pipeline: {error} Nothing was changed.") from None
