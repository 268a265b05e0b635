import numpy as np
import pandas as pd
import pytest
from engine.plain import calls, same, seeds, table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import config_context
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from threadpoolctl import threadpool_limits

from cvledger import SearchCV

TIES = {
    "none": lambda X: X,
    "whole": np.rint,
    "integers": lambda X: np.rint(X).astype(int),
    "thirds": lambda X: np.rint(X) / 3 + 0.1,
    "copies": lambda X: X[np.arange(len(X)) % 37],
    "single precision": lambda X: (np.rint(X) / 3).astype(np.float32),
}


@settings(max_examples=40)
@given(
    ties=st.sampled_from(sorted(TIES)),
    form=st.sampled_from([np.asarray, np.asarray, pd.DataFrame, sparse.csr_array]),
    algorithm=st.sampled_from(["auto", "brute", "brute", "ball_tree"]),
    metric=st.sampled_from(["minkowski", "minkowski", "manhattan", "cosine"]),
    weights=st.sampled_from(["uniform", "distance"]),
    ks=st.lists(st.integers(1, 12) | st.integers(1, 55), min_size=2, max_size=4),
    classes=st.sampled_from([0, 2, 3]),
    seed=seeds,
)
def test_any_table_and_ties(ties, form, algorithm, metric, weights, ks, classes, seed):
    X, y = table(seed, rows=100, columns=3, classes=classes)
    kind = KNeighborsClassifier if classes else KNeighborsRegressor
    model = kind(algorithm=algorithm, metric=metric, weights=weights)
    scoring = ["accuracy", "neg_brier_score"] if classes else ["r2"]
    with threadpool_limits(1), config_context(pairwise_dist_chunk_size=20):
        same(model, {"n_neighbors": ks}, form(TIES[ties](X)), y, scoring=scoring)


@pytest.mark.parametrize("threads", [1, 2])
def test_copies_with_other_labels_in_a_wide_table(threads):
    X, y = table(rows=1200, columns=20)
    X[:10] = X[10:20] = X[600:610] = X[610:620]
    with threadpool_limits(threads):
        same(KNeighborsClassifier(), {"n_neighbors": [1, 2, 5]}, X, y, scoring="roc_auc")


def test_one_query_a_fold_serves_all_values():
    with calls(KNeighborsClassifier, "kneighbors") as queries:
        search = SearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 11)}, cv=2, refit=False)
        search.fit(*table(rows=100))
    assert len(queries) == 2


def test_text_labels_and_weights_of_the_users():
    X, y = table()
    grid = {"n_neighbors": [2, 3], "weights": ["uniform", lambda distances: np.exp(-distances)]}
    same(KNeighborsClassifier(), grid, np.rint(X).tolist(), np.array(["no", "yes"])[y])


def test_precomputed_distances():
    X, y = table()
    distances = np.abs(np.rint(X[:, :1]) - np.rint(X[:, 0]))
    same(KNeighborsClassifier(metric="precomputed"), {"n_neighbors": [1, 4]}, distances, y)
