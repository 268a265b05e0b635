"""What reports/report.html and reports/report.md say, against the run's other outputs."""

import re

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score

from cvledger.data.table import read_table
from cvledger.model.winner import Winner


def predictions(project):
    """The test labels, and what the shipped model says of those rows."""
    test = read_table(project / "data/split/test.parquet")
    said = Winner.load(project / "models/winner/data/winner").predict_features(test.X)
    classes = test.schema.classes
    return (np.array(classes)[test.y] if classes else test.y), said, classes


def matrix(page):
    return [[int(cell.split()[0]) for cell in row[1:]] for row in page.table("confusion")[2:]]


def outputs(project):
    paths = [*(project / "reports").glob("report.*"), *(project / "reports/plots").iterdir()]
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def test_the_first_screen_shows_the_metrics_with_a_loss_as_positive(binary, read):
    metrics, text = binary.metrics, read(binary)["overview"]
    assert f"Winner {metrics['winner']} the best of 7 candidates (1 failed)" in text
    assert f"Score to quote {-metrics['test']:.3f} log loss, the test score" in text
    assert f"How sure {-metrics['test_high']:.3f} to {-metrics['test_low']:.3f}" in text
    assert "6 tries in 1 search; 4 looks" in text
    assert "log loss (lower is better)" in text
    for name, key in [("Baseline", "baseline"), ("Best", "cv_best"), ("Corrected", "cv_corrected")]:
        assert f"{name}: {-metrics[key]:.3f}" in text


def test_candidates_are_listed_from_the_best_down_with_their_marks(binary, read):
    head, *rows = read(binary).table("sortable")
    listed = pd.DataFrame(rows, columns=head).set_index("Candidate")
    scored = binary.candidates.dropna(subset="cv_score").sort_values("rank", kind="stable")
    assert list(listed.index) == list(scored["candidate"])
    assert list(listed["Validation"]) == [f"{-score:.3f}" for score in scored["cv_score"]]
    assert list(listed["Train"]) == [f"{-score:.3f}" for score in scored["train_score"]]
    assert list(listed["Spread"]) == [f"{spread:.3f}" for spread in scored["cv_std"]]
    marks = listed["Rank"].str[0]
    assert marks[binary.metrics["winner"]] == "★"
    assert sorted(marks[["logistic(C=0.1)", "logistic(C=1.0)"]]) == ["≈", "★"]
    assert marks["dummy(constant=plain)"].isdigit()
    assert "clearly better than every candidate of the other families" in read(binary)["candidates"]


def test_the_confusion_matrix_follows_the_models_threshold(binary, read):
    y, said, classes = predictions(binary)
    proba = said[f"probability_{classes[1]}"]
    assert ((proba > 0.5) & (proba < 0.7)).any()
    assert matrix(read(binary)) == confusion_matrix(y, said["prediction"], labels=classes).tolist()
    text = read(binary)["test"]
    assert f"(area {roc_auc_score(y == classes[1], proba):.3f})" in text
    assert all(word in text for word in ("0.700", "Precision and recall", "Calibration"))


def test_the_test_curve_lies_along_its_parameter(binary, read):
    y, said, classes = predictions(binary)
    loss = log_loss(y == classes[1], said[f"probability_{classes[1]}"])
    text = read(binary)["parameters"]
    assert f"{binary.metrics['winner']} Test: {loss:.3f}" in text
    scores = [float(found) for found in re.findall(r"\) Test: (\S+)", text)]
    assert len(scores) == 4
    assert f"Best on test: {min(scores):.3f}" in text


def test_failed_fits_and_studies_are_reported(binary, read):
    page = read(binary)
    assert "logistic(C=-1.0) InvalidParameterError" in page["failures"]
    assert all(f"So {n}." in page["studies"] for n in range(4))
    assert "up: 0.250 (0.000 to 1.000)" in page["studies"]
    assert page["studies"].count("age up: 0.750") == 4
    assert all(part in outputs(binary)["report.md"] for part in ("So 3.", "InvalidParameterError"))


def test_the_users_text_stays_text(binary, read, markup):
    page, files = read(binary), outputs(binary)
    assert f"Predicting y{markup}" in page["overview"]
    assert [tag for tag, _ in page.tags if tag in ("img", "script")] == ["script"]
    rendered = MarkdownIt("commonmark").enable("table").render(files["report.md"])
    assert "<img" not in rendered
    assert "<em>" not in rendered
    assert not any("<" in text for name, text in files.items() if name.endswith(".json"))


def test_a_rerun_repeats_every_file_and_imports_no_fitting_or_plotting_library(binary):
    before = outputs(binary)
    done = binary.shell("env", "PYTHONPROFILEIMPORTTIME=1", "cvledger", "stage", "report")
    assert outputs(binary) == before
    assert "cvledger.report.page" in done
    assert not re.search(r"\| +(sklearn|matplotlib)$", done.text, re.MULTILINE)


def test_regression_shows_residuals_and_says_that_scores_are_pooled(regression, read):
    page = read(regression)
    y, said, _ = predictions(regression)
    drawn = {float(v.replace(",", "")) for v in re.findall(r"Actual (-?[\d,.]+)", page["test"])}
    assert sorted(drawn) == pytest.approx(sorted(y), rel=1e-3)
    assert f"missed by {np.median(abs(y - said['prediction'])):.1f} or less" in page["test"]
    assert "pooled predictions" in page["candidates"]
    assert "Spread" not in page.table("sortable")[0]
    for text in (page["parameters"], outputs(regression)["report.md"]):
        assert "on the grid's edge: no lower alpha" in text


def test_multiclass_has_a_curve_for_each_class(multiclass, read):
    page = read(multiclass)
    y, said, classes = predictions(multiclass)
    assert matrix(page) == confusion_matrix(y, said["prediction"], labels=classes).tolist()
    for name in classes:
        area = roc_auc_score(y == name, said[f"probability_{name}"])
        assert f"{name} (area {area:.3f})" in page["test"]
    assert "nothing was chosen" in page["candidates"]


def test_a_withheld_test_shows_no_test_score_not_even_an_earlier_looks(withheld, read):
    page, files = read(withheld), outputs(withheld)
    assert withheld.metrics["test"] is None
    assert "log loss, the corrected score" in page["overview"]
    assert page["test"].startswith("On the test rows The test set is sealed.")
    assert "Test" not in page.table("sortable")[0]
    assert "confusion" not in page.tables
    assert not any(re.search(r'Test: |"name": "test', text) for text in files.values())
    looks = [run.data.metrics["test"] for run in withheld.runs("look")]
    assert len(looks) == 2
    assert not any(f"{-score:.6g}" in text for score in looks for text in files.values())


def test_the_history_ends_at_the_headline(withheld, read):
    metrics, page = withheld.metrics, read(withheld)
    best, corrected = -metrics["cv_best"], -metrics["cv_corrected"]
    assert f"After 4 tries Best: {best:.3f} Corrected: {corrected:.3f}" in page["history"]
    happened = [row[2] for row in page.table("events")[1:]]
    assert happened == ["Search 3 (this one)", "Look", "Look", "Search 2", "Search 1"]


@pytest.mark.slow
def test_no_test_set_and_lost_predictions(project, read):
    project.set(split={"test_size": 0}).run(until="grid-search")
    next((project / "mlartifacts").rglob("predictions.npz")).unlink()
    project.set(model={"logistic": {"steps": {"clf": {"_target_": "sklearn.svm.LinearSVC"}}}}).run()
    page = read(project)
    assert "There is no test set" in page["test"]
    assert "Not drawn: 2 tries outside the correction" in page["history"]
    assert "Outside the correction: 2 earlier tries" in page["overview"]
    assert "withheld" not in page["overview"]
    for text in (page["overview"], outputs(project)["report.md"]):
        assert "The correction is incomplete." in text
