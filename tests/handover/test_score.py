"""A shipped model on newly labelled rows."""

import tarfile

import pandas as pd
import pytest
from projects import CHECKOUT, Project, table
from sklearn.metrics import get_scorer

from cvledger.model.winner import Winner

OLD, NEW = table(400, signal=2), table(150, signal=2, seed=3)


def score(project, frame, *arguments, ok=True):
    frame.to_csv(project / "new.csv", index=False)
    return project.cvledger("score", "new.csv", *arguments, ok=ok)


def test_only_new_rows_are_scored_and_each_costs_one_look(shipped):
    copies = OLD.assign(y=OLD.y.map({"yes": "no", "no": "yes"}))[:30]
    done = score(shipped, pd.concat([OLD[:200], NEW, copies]))
    assert "on 150 new rows" in done and "The promise held" in done
    again = NEW[::-1].assign(y=NEW.y.str.upper()).rename(columns=str.upper)
    assert "a repeat adds nothing" in score(shipped, again)
    drifted = table(300, signal=-1, seed=4)
    done = score(shipped, pd.concat([NEW, drifted]), "--model", "first")
    assert "a look at 300 rows" in done and "did not hold" in done

    audit = shipped.audit()
    first, second = audit["scorings"]
    scorer, model = get_scorer(audit["metric"]), Winner.load(shipped / "first").estimator
    assert first["score"] == pytest.approx(scorer(model, NEW.drop(columns="y"), NEW.y == "yes"))
    assert first["promised"] == pytest.approx(audit["test"])
    assert (second["rows"], second["scored_rows"], second["answer"]) == (300, 450, "worse")
    assert audit["test_looks"] == 1
    assert "Scores on new rows" in shipped.cvledger("audit")


def test_test_rows_and_their_copies_are_never_scored(shipped):
    sealed = pd.read_parquet(shipped / "data/split/test.parquet").reset_index(drop=True)
    done = score(shipped, pd.concat([sealed, sealed]), ok=False)
    assert "Left out 160 rows of the test set" in done and "0 new rows" in done
    shipped.save(pd.concat([OLD, NEW]))  # Some of these are test rows now, though nothing has run.
    assert "Left out 30 rows of the test set" in score(shipped, NEW)
    assert len(shipped.runs("look")) == 2


@pytest.mark.slow
def test_scored_rows_that_become_test_rows_have_had_a_look(shipped):
    score(shipped, NEW)
    NEW.to_csv(shipped / "data/raw/later.csv", index=False)
    trained = pd.read_parquet(shipped / "data/split/train.parquet").reset_index(drop=True)
    shipped.save(trained[50:])
    shipped.set(data={"test_path": "data/raw/later.csv"}, test={"auto": True, "budget": 1})
    assert "150 have had their 1 look" in shipped.run()


@pytest.mark.parametrize(
    ("frame", "message"),
    [(NEW.drop(columns="y"), "cvledger predict"), (NEW.replace({"no": "maybe"}), "label 'maybe'")],
)
def test_a_file_that_cannot_be_scored_is_refused(shipped, frame, message):
    assert message in score(shipped, frame, ok=False)


def test_a_model_of_format_1_is_known_by_its_files(tmp_path):
    with tarfile.open(CHECKOUT / "tests/format/format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    project = Project(tmp_path)
    project.shell("git", "init", "-q")
    project.commit()
    done = project.cvledger("score", "data/raw/table.csv", ok=False)
    assert f"Left out {project.metrics['test_rows']} rows of the test set" in done
    assert "0 new rows" in done
    project.cvledger("register", "old")
    tags = project.client.get_model_version("old", "1").tags
    assert float(tags["cvledger.test"]) == pytest.approx(project.metrics["test"])
