"""Own metrics and missing classes, from the settings to the report."""

import numpy as np
import pytest
from projects import table

MINE = """
import numpy as np
from sklearn.metrics import make_scorer, roc_auc_score

def mistakes(y_true, y_pred):
    return np.mean(y_true != y_pred)

auc = make_scorer(roc_auc_score, response_method=("predict_proba", "decision_function"))
upside_down = make_scorer(mistakes)
"""


def family(estimator, **grid):
    steps = {"clf": {"_target_": f"sklearn.{estimator}"}}
    return {"steps": steps, "grid": {f"clf__{name}": values for name, values in grid.items()}}


@pytest.mark.slow
def test_own_metrics_pick_the_best_model_and_score_its_look(project):
    (project / "src").mkdir(exist_ok=True)
    (project / "src/mine.py").write_text(MINE)
    project.save(table(300, signal=3))
    models = {"svm": family("svm.SVC", C=[1]), "guess": family("dummy.DummyClassifier")}
    project.set(model=models, test={"auto": True}, search={"metric": "mine.auc"}).run()
    assert (project.metrics["winner"], project.metrics["failed"]) == ("svm(C=1)", 0)
    assert min(project.metrics[key] for key in ("cv_corrected", "test")) > 0.9
    project.set(search={"metric": "mine.mistakes"}).run()
    assert project.metrics["winner"] == "svm(C=1)"
    assert -0.2 < project.metrics["test"] < 0
    refusal = project.set(search={"metric": "mine.upside_down"}).run(ok=False)
    assert "greater_is_better=False" in refusal


@pytest.mark.slow
def test_a_look_at_rows_that_lack_a_class_ends_in_a_report(project):
    frame = table(300).assign(t=np.arange(300))
    frame["y"] = np.where(frame["x1"] > 1, "maybe", frame["y"])
    frame.loc[:200:4, "y"] = "early"
    project.save(frame)
    project.set(
        data={"time": "t"},
        cv="auto",
        model={"logistic": family("linear_model.LogisticRegression", C=[1])},
        search={"also": ["top_k_accuracy", "d2_log_loss_score", "roc_auc_ovr"]},
        test={"auto": True},
    ).run()
    assert project.metrics["test"] > 0.5
    (look,) = project.runs("look")
    assert look.data.metrics["test_top_k_accuracy"] > 0.7
