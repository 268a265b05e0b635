"""What dvc.yaml cannot name still reruns the stages, and fails the check of a commit."""

import shutil
import site
import sys
from pathlib import Path

import pytest
from projects import OWN_CODE, OWN_FAMILY, Project, ran, table

import cvledger
from cvledger.config.editing import editing
from cvledger.core.layout import STAGES
from cvledger.project.commit import edited_since_the_run

pytestmark = pytest.mark.slow


def environment(project, folder, version):
    """Make a virtual environment with its own library `mine`, and return the PATH that picks it."""
    project.shell(sys.executable, "-m", "venv", "--without-pip", folder)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "shared.pth").write_text("\n".join(site.getsitepackages()))
    shutil.copytree(Path(cvledger.__file__).parent, packages / "cvledger")
    (packages / "mine.py").write_text(OWN_CODE)
    (about := packages / f"mine-{version}.dist-info").mkdir()
    (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: mine\nVersion: {version}\n")
    (about / "RECORD").write_text("mine.py,,\n")
    (command := folder / "bin/cvledger").write_text(
        f"#!{folder / 'bin/python'}\nfrom cvledger.cli import main\nmain()\n"
    )
    command.chmod(0o755)
    return f"{folder / 'bin'}:{project.environment['PATH']}"


def test_another_environment_reruns_what_it_affects(project, tmp_path):
    first, second = (environment(project, tmp_path / f"env{n}", f"{n}.0") for n in (1, 2))
    project.environment |= {"PATH": first, "PYTHONPATH": ""}
    (project / "conf/model/plain.yaml").write_text(OWN_FAMILY)
    with editing(project / "dvc.yaml") as pipeline:
        del pipeline["stages"]["compose"]["always_changed"]  # As version 0.1.0 wrote it.
    assert "dvc.yaml: compose now runs" in project.dvc("repro")
    assert ran(project.dvc("repro")) == ["compose"]

    project.environment["PATH"] = second
    assert ran(project.dvc("repro"))[:2] == ["compose", "grid-search"]
    (module,) = tmp_path.glob("env2/lib/*/site-packages/cvledger/core/errors.py")
    module.write_text(module.read_text() + "# A later version.\n")
    assert ran(project.dvc("repro")) == list(STAGES)
    assert project.metrics["pool_tries"] == 2


@pytest.mark.parametrize("name", ["data/raw/first.json", "src/first.md"])
def test_a_file_that_own_code_may_read_reruns_the_search(project, name):
    code = OWN_CODE.replace("[FIRST:]", f"[int(open({name!r}).read()):]")
    (project / "src/mine.py").write_text(code)
    (project / "conf/model/plain.yaml").write_text(OWN_FAMILY)
    (project / name).write_text("0")
    project.dvc("repro")
    before = project.metrics["cv_best"]
    (project / name).write_text("1")
    assert "grid-search" in ran(project.dvc("repro"))
    assert project.metrics["cv_best"] < before - 0.1


def upstream(project, output):
    command = f"mkdir -p made && cp events.csv {output}"
    given = ["-n", "export", "-d", "events.csv", "-o", output.removesuffix("/table.csv")]
    project.dvc("stage", "add", "-q", *given, command)


PLACES = {  # data.path, the file that is edited, and what DVC tracks
    "by DVC": ("data/raw/table.csv", "data/raw/table.csv", "data/raw/table.csv"),
    "by git": ("data/raw/plain.csv", "data/raw/plain.csv", None),
    "beside the table": ("data/raw/table.csv", "data/raw/lookup.csv", None),
    "by git elsewhere": ("other/table.csv", "other/table.csv", None),
    "by DVC elsewhere": ("other/table.csv", "other/table.csv", "other/table.csv"),
    "in a DVC folder": ("other/table.csv", "other/table.csv", "other"),
    "a stage's output": ("made/export.csv", "events.csv", None),
    "in a stage's folder": ("made/table.csv", "events.csv", "events.csv"),
}


@pytest.mark.parametrize(("path", "edited", "tracked"), PLACES.values(), ids=PLACES)
def test_a_clone_without_data_shows_that_the_data_changed(
    project, tmp_path, monkeypatch, path, edited, tracked
):
    def write(seed):
        (project / edited).parent.mkdir(exist_ok=True)
        (project / edited).unlink(missing_ok=True)
        table(seed=seed).to_csv(project / edited, index=False)
        if tracked:
            project.dvc("add", "-q", tracked)

    def changed_in_a_clone():
        project.commit()
        shutil.rmtree(tmp_path / "clone", ignore_errors=True)
        Project(tmp_path).shell("git", "clone", "-q", project.folder, "clone")
        monkeypatch.chdir(tmp_path / "clone")
        # The later stages have never run, so the settings that they read count as edited.
        return [name for name in edited_since_the_run() if not name.endswith(".yaml")]

    write(0)
    project.edit("conf/data/default.yaml", "data/raw/table.csv", path)
    if made := path.startswith("made"):
        upstream(project, path)
    stages = [*(["export"] if made else []), "compose"]
    project.dvc("repro", "-s", *stages)
    assert changed_in_a_clone() == []
    write(1)
    assert changed_in_a_clone() == [edited if "lookup" not in edited else "data/raw"]
    if made:
        project.dvc("repro", "export")
        assert changed_in_a_clone() == [path]
    project.dvc("repro", "-s", "compose")
    assert changed_in_a_clone() == []


def test_the_check_fails_for_new_data_until_every_stage_has_run(project):
    project.dvc("repro")
    project.commit()
    assert "Check passed" in project.cvledger("audit", "--check")
    project.save(table(seed=1))
    assert "table.csv changed after the last run" in project.cvledger("audit", "--check", ok=False)
    project.dvc("repro", "prepare")
    project.commit()
    assert "changed after the last run" in project.cvledger("audit", "--check", ok=False)
    project.dvc("repro")
    project.commit()
    assert "Check passed" in project.cvledger("audit", "--check")
