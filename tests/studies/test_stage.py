import json
import sys

import numpy as np
import pytest
from projects import table


def contents(project):
    files = [path for path in project.folder.rglob("*") if path.is_file()]
    return {path: path.read_bytes() for path in files if path.name != "studies.json"}


@pytest.mark.slow
def test_studies_ignore_test_labels_and_change_nothing_else(new_project, tmp_path):
    frame = table(1800).assign(side=["train"] * 150 + ["test"] * 1650)
    permuted = frame.copy()
    permuted.loc[150:, "y"] = np.random.default_rng(0).permutation(frame["y"][150:])
    written = []
    for name, rows, jobs in (("one", frame, 1), ("other", permuted, 2)):
        project = new_project(tmp_path / name)
        project.save(rows)
        project.set(split={"column": "side"}, diagnose={"level": "full"}, compute={"n_jobs": jobs})
        project.run(until="grid-search")
        before = contents(project)
        lines = project.cvledger("stage", "diagnose").text.splitlines()
        assert contents(project) == before
        written.append((project / "data/studies.json").read_text())
        studies = json.loads(written[-1])
        assert lines == [f"{study['title']}: {study['conclusion']}" for study in studies]
        assert [bool(study["chart"]) for study in studies] == [True] * 7
    assert written[0] == written[1]


def test_none_imports_nothing_heavy(project):
    code = (
        "import sys; from cvledger.pipeline.diagnose import run; run(); "
        "print(sorted({'numpy', 'pandas', 'sklearn', 'mlflow'} & set(sys.modules)))"
    )
    assert project.shell(sys.executable, "-c", code).text.strip() == "[]"
    assert json.loads((project / "data/studies.json").read_text()) == []
