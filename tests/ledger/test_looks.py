"""The seal on the test set, and its budget."""

import pandas as pd
import pytest
from projects import logistic, table

AUTO = {"auto": True, "budget": 2}


def test_a_sealed_test_score_appears_nowhere(project):
    assert "sealed" in project.run()
    metrics = project.metrics
    assert metrics["verdict"] == "test_withheld"
    assert [metrics[key] for key in ("test", "test_low", "test_high", "gap")] == [None] * 4
    assert not project.runs("look")
    assert "test" not in project.runs("search")[0].data.metrics
    assert [path.name for path in (project / "data/looks").iterdir()] == ["outcome.json"]


def test_the_budget_ends_looks_and_only_new_rows_renew_it(project):
    widths = []
    for value in (0.1, 1.0):
        project.set(test=AUTO, model=logistic(value)).run()
        widths.append(project.metrics["test_high"] - project.metrics["test_low"])
    assert project.metrics["test_looks"] == 2
    assert widths[1] > widths[0]

    done = project.set(model=logistic(10.0)).run()
    assert "have had their 2 looks" in done
    assert "Ways forward" in done
    assert project.metrics["verdict"] == "test_withheld"

    project.set(model=logistic(0.1)).run()  # A repeat of the first look is free.
    assert project.metrics["test"] is not None
    assert (project.metrics["test_looks"], project.metrics["pool_searches"]) == (2, 3)

    project.set(split={"seed": 1}, search={"tune_on_test_rows": True})
    assert "tuned on by earlier searches" in project.run()
    assert project.metrics["test"] is None
    assert project.metrics["test_rows_seen"] > 0.5

    project.save(pd.concat([table(), table(seed=9)]))
    project.set(split={"seed": 0}).run()
    assert project.metrics["test_looks"] == 3
    assert 20 <= project.metrics["test_rows"] < 80


def test_the_top_candidates_are_each_a_look_the_winner_first(project):
    project.set(test={**AUTO, "candidates": 3}, model=logistic(0.01, 0.1, 1.0, 10.0)).run()
    looks = project.audit()["looks"]
    assert len(looks) == 2
    assert looks[0]["candidate"] == project.metrics["winner"]
    assert looks[0]["test"] == pytest.approx(project.metrics["test"])
    assert project.metrics["looks_refused"] == 1


def test_a_look_stays_on_record_when_the_report_never_runs(project):
    project.set(test=AUTO).run(until="test-evaluate")
    project.set(test={"auto": False}, model=logistic(5.0)).run()
    assert project.metrics["test_looks"] == 1


def test_permuted_test_labels_change_no_search_result(project, new_project, tmp_path):
    frame = table().assign(part=["train"] * 150 + ["test"] * 50)
    other = new_project(tmp_path / "other")
    project.save(frame)
    frame.loc[150:, "y"] = frame.loc[150:, "y"].sample(frac=1, random_state=0).to_numpy()
    other.save(frame)
    other.set(split={"method": "column", "column": "part"}, data={"drop": ["part"]}).run()
    sealed = (other / "reports/metrics.json").read_text()
    for each in (project, other):
        each.set(split={"method": "column", "column": "part"}, data={"drop": ["part"]}, test=AUTO)
        each.run()
        each.cvledger("predict", project / "data/raw/table.csv", "-o", "out.csv")
    for key in ("cv_best", "cv_corrected", "winner"):
        assert project.metrics[key] == other.metrics[key]
    assert (project / "out.csv").read_text() == (other / "out.csv").read_text()
    assert project.metrics["verdict"] == "consistent"
    assert other.metrics["verdict"] == "unexplained_gap"
    other.commit()
    assert "worse than selection and chance" in other.cvledger("audit", "--check", ok=False)
    (other / "reports/metrics.json").write_text(sealed)
    other.commit()
    assert "worse than selection and chance" in other.cvledger("audit", "--check", ok=False)


def test_without_a_test_set_the_run_says_so(project):
    assert "split.test_size is 0" in project.set(split={"test_size": 0}, test=AUTO).run()
    assert project.metrics["test"] is None
    assert project.metrics["cv_corrected"] > 0.6
