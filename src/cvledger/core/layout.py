"""Where a project keeps its files, relative to its folder. dvc.yaml names the same paths."""

import os
import sys
from pathlib import Path

from cvledger.core.errors import UserError

STAGES = ("compose", "prepare", "split", "grid-search", "test-evaluate", "diagnose", "report")

CONF = Path("conf")
PARAMS = Path("params.yaml")
APPROVALS = Path("looks.yaml")
COMPOSED = Path(".cvledger/composed.yaml")
SETTINGS = Path(".cvledger/settings")
LOCAL = Path(".cvledger/local")

RAW = Path("data/raw")
IDENTITIES = Path("data/identities")
TABLE = Path("data/prepared/table.parquet")
KEYS = Path("data/prepared/keys.bin")
READING_NOTES = Path("data/prepared/notes.json")
TRAIN = Path("data/split/train.parquet")
TEST = Path("data/split/test.parquet")
SPLIT = Path("data/split/split.json")
SEARCH = Path("data/search")
RECORD = "record.json"  # within the folder of a search or of a look
LOOKS = Path("data/looks")
STUDIES = Path("data/studies.json")

WINNER = Path("models/winner")
RELEASE = Path("models/release")
IN_MODEL = Path("data/winner")  # within either of these, where MLflow puts the winner's own files
RELEASE_KEYS = "keys.bin"  # beside those files in a release: the identities of its table's rows
CANDIDATES = Path("reports/candidates.csv")
METRICS = Path("reports/metrics.json")
REPORT = Path("reports/report.html")
SUMMARY = Path("reports/report.md")
PLOTS = Path("reports/plots")

# The folder that `cvledger init --here` adds to an existing repository, and its stages' prefix.
JOINED = Path("cvledger")
JOINED_PREFIX = "cvledger-"


def find_project(start: Path) -> Path:
    """Return the folder of the project at or above `start`."""
    start = start.resolve()
    for parent in (start, *start.parents):
        for folder in (parent, parent / JOINED):
            if (folder / COMPOSED).parent.is_dir() and (folder / CONF).is_dir():
                return folder
    raise UserError(
        f"{start} is not in a cvledger project. Change to one, or make one with "
        "`cvledger init DIR --data FILE --target COLUMN`."
    )


def code_folders(root: Path) -> list[str]:
    """Return the folders from which the user's own modules are imported."""
    folders = (root / "src", root, repository(root) / "src", repository(root))
    return list(dict.fromkeys(map(str, folders)))


def enter_project() -> None:
    """Change to the project's folder, and make its code importable. For commands alone."""
    root = find_project(Path.cwd())
    os.chdir(root)
    sys.path[:0] = code_folders(root)


def is_joined(root: Path = Path()) -> bool:
    """Tell whether the project is a subfolder of a repository that has its own pipeline."""
    return not (root / "dvc.yaml").exists()


def repository(root: Path = Path()) -> Path:
    """Return the folder that holds the project's dvc.yaml."""
    return root.resolve().parent if is_joined(root) else root.resolve()


def stage_name(name: str, root: Path = Path()) -> str:
    return JOINED_PREFIX + name if is_joined(root) else name


def home(root: Path = Path()) -> Path:
    """Return the project's real folder, also from the copy in which DVC runs an experiment."""
    real, root = os.environ.get("DVC_ROOT"), root.resolve()
    if real and root.is_relative_to(Path(real).resolve() / ".dvc"):
        return Path(real).resolve() / root.relative_to(repository(root))
    return root


def data_file(path: str, root: Path = Path()) -> Path:
    """Return the user's file. An experiment's copy lacks ignored files, so look at home too."""
    file = Path(path).expanduser()
    return root / file if (root / file).exists() else home(root) / file
