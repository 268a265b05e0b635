"""A given pair of training and test files."""

from pathlib import Path

import pandas as pd
import pytest
from projects import Project as Folder
from projects import table

from cvledger import Project
from cvledger.config.documents import read_yaml
from cvledger.config.schema import CVConfig, DataConfig, SplitConfig
from cvledger.core.errors import UserError
from cvledger.data.prepare import prepare
from cvledger.data.splitting.settings import check_settings
from cvledger.data.splitting.split import split_table
from cvledger.data.table import read_table
from cvledger.project.survey import survey

TRAIN, TEST = table(120), table(45, seed=1)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_csv("train.csv", index=False)
    TEST.to_csv("test.csv", index=False)


def surveyed(test, **given):
    test.to_csv("test.csv", index=False)
    return survey(Path("train.csv"), {"target": "y", "test_data": Path("test.csv"), **given}, None)


def test_a_labelled_file_is_the_sealed_set(tmp_path):
    Folder(tmp_path).cvledger(
        "init", "new", "--data=train.csv", "--test-data=test.csv", "--target=y"
    )
    project = Folder(tmp_path / "new")
    assert "data/raw/test.csv.dvc" in project.shell("git", "ls-files")
    assert "120 training rows and 45 test rows" in project.run(until="split")
    test = read_table(project / "data/split/test.parquet")
    assert sorted(zip(test.X.x0, test.labels, strict=True)) == sorted(
        zip(TEST.x0, TEST.y, strict=True)
    )


def test_a_frame_without_labels_is_kept_for_predict(capsys):
    project = Project.create("new", data=TRAIN, target="y", test_data=TEST.drop(columns="y"))
    assert "cvledger predict data/raw/test.parquet" in capsys.readouterr().out
    assert len(project.X) + len(project.X_test) == len(TRAIN)
    assert len(pd.read_parquet("new/data/raw/test.parquet")) == len(TEST)


def test_a_pair_joins_an_existing_pipeline(tmp_path):
    TRAIN.rename_axis("key").to_csv("train.csv")
    TEST.set_axis(TEST.index + 500).rename_axis("key").to_csv("test.csv")
    folder = Folder(tmp_path)
    folder.shell("git", "init", "-q")
    (folder / ".dvc").mkdir()
    folder.cvledger(
        "init", "--here", "--data=train.csv", "--test-data=test.csv", "--target=y", "--id=key"
    )
    assert "../test.csv" in read_yaml(Path("dvc.yaml"))["stages"]["cvledger-prepare"]["deps"]
    assert sorted(Project("cvledger").X_test.index) == list(range(500, 545))


def test_the_test_file_may_be_saved_another_way():
    other = TEST.assign(y=TEST.y.str.upper(), extra=1).iloc[:, ::-1].rename(columns=str.upper)
    other.to_parquet("test.parquet")
    prepared = prepare(DataConfig(path="train.csv", test_path="test.parquet", target="y"))
    test = split_table(prepared.table, prepared.keys, SplitConfig()).test
    test = test.take(test.position.argsort())
    pd.testing.assert_frame_equal(test.X, TEST.drop(columns="y"))
    assert test.labels.tolist() == TEST.y.tolist()


@pytest.mark.parametrize("placeholder", ["", "?", "0"])
def test_a_placeholder_is_no_label(placeholder):
    found = surveyed(TEST.assign(y=placeholder))
    assert found.unlabelled == Path("test.csv") and "test_path" not in found.data


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (TRAIN, "the training data again"),
        (TEST.drop(columns="x1"), "lacks 'x1'"),
        (TEST.drop(columns=["x1", "y"]), "needs 'x1'"),
        (TEST.assign(y=TEST.y.map({"yes": "up", "no": "down"})), "Spell the labels alike"),
    ],
)
def test_files_that_are_no_pair_are_refused(test, message):
    with pytest.raises(UserError, match=message):
        surveyed(test)


def test_a_pair_obeys_the_group_and_leaves_no_room_for_another_split():
    TRAIN.assign(shop=TRAIN.index % 10).to_csv("train.csv", index=False)
    with pytest.raises(UserError, match="10 groups of 'shop' on both sides"):
        surveyed(TEST.assign(shop=TEST.index % 10), group="shop")
    data = DataConfig(path="train.csv", test_path="test.csv", target="y")
    with pytest.raises(UserError, match=r"split\.test_size is 0\.3"):
        check_settings(data, SplitConfig(test_size=0.3), CVConfig())
