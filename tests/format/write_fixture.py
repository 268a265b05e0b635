"""Store a small project with its ledger and model, as this version writes them.

Run it once for each format, and never again for a format that has been released.
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from projects import Project, logistic, table

from cvledger.ledger.records import FORMAT

LEFT_OUT = ("./.git/", "./.dvc/cache/", "./.dvc/tmp/", "./.cvledger/local/")
FROM_PYTHON = """\
from sklearn.tree import DecisionTreeClassifier
from cvledger import Project

project = Project()
project.evaluate(DecisionTreeClassifier(max_depth=1))
project.search(DecisionTreeClassifier(), {"max_depth": [2, 3]})
project.discard(project.record(project.X["x2"], name="outside"), "For the record")
"""


def make(folder):
    frame = table().assign(kind=["a", "b", "None", "d"] * 50, firm=[n // 2 for n in range(200)])
    frame.loc[::11, "x1"] = None
    frame.to_csv(folder / "table.csv", index=False)
    given = ["--data", "table.csv", "--target", "y", "--group", "firm"]
    Project(folder).cvledger("init", "project", *given)
    project = Project(folder / "project")
    project.shell("git", "config", "user.name", "tests")
    project.set(cv="group_kfold", diagnose="none", model=logistic(-1.0, 0.1, 1.0))
    project.set(test={"auto": True}).run()
    project.set(model="logistic", test={"auto": False}, decision={"threshold": "f1"}).run()
    project.cvledger("test", "--reason", "For the record")
    (project / "tune.py").write_text(FROM_PYTHON)
    project.shell("python", "tune.py")
    project.cvledger("predict", "data/raw/table.csv", "-o", "predictions.csv")
    project.run()
    (project / "audit.json").write_text(json.dumps(project.audit()))
    return project


def kept(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if f"{member.name}/".startswith(LEFT_OUT) else member


if __name__ == "__main__":
    archive = Path(__file__).with_name(f"format_{FORMAT}.tar.xz")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive, "w:xz") as packed:
        packed.add(make(Path(scratch)).folder, ".", filter=kept)
