import numpy as np
import pandas as pd
import pytest
from engine.plain import same, seeds, table
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer

LABELS = np.array(["poor", "Good", "fair"])


@given(
    form=st.sampled_from([np.asarray, sparse.csr_array, sparse.csc_matrix, pd.DataFrame]),
    dtype=st.sampled_from([int, np.int32, float, np.float32]),
    spell=st.sampled_from([np.asarray, list, pd.Series, pd.Categorical]),
    class_weight=st.sampled_from([None, "balanced", {"poor": 3}]),
    classes=st.sampled_from([2, 3]),
    seed=seeds,
)
def test_any_table_and_labels(form, dtype, spell, class_weight, classes, seed):
    X, y = table(seed, classes=classes)
    own = make_scorer(f1_score, labels=["poor"], average="macro")
    same(
        LogisticRegression(class_weight=class_weight),
        {"C": [0.1, 10]},
        form((3 * X).astype(dtype)),
        spell(LABELS[y].tolist()),
        scoring={"loss": "neg_log_loss", "own": own},
    )


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_rows_that_the_model_refuses_get_no_score(value):
    X, y = table()
    X[-1, 0] = value
    found = same(LogisticRegression(), {"C": [1, 2]}, X, y, cv=[(np.arange(40), np.arange(40, 60))])
    assert np.isnan(found.cv_results_["mean_test_score"]).all()
