"""The published experiments' rows, folds and scores."""

import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from cvledger.config.schema import CVConfig
from cvledger.data.splitting.folds import make_folds

pytestmark = pytest.mark.slow


def unshuffled(table, count):
    config = CVConfig(scheme="stratified_kfold", n_splits=count, shuffle=False)
    return make_folds(table, config).splits


def test_imdb(load, split, reference_data):
    path = reference_data / "imdb_master.csv.gz"
    settings = {"encoding": "iso-8859-1", "keep_labels": ["pos", "neg"], "drop": ["type", "file"]}
    parts = split(load(path, "label", **settings), method="random", test_size=0.99, seed=123)
    train, test = parts.train, parts.test
    assert (len(train), len(test)) == (500, 49_500)
    words = CountVectorizer(min_df=0.01, max_df=0.2)
    model = make_pipeline(words, LogisticRegression(C=0.1, max_iter=1000))
    scores = cross_val_score(model, train.X.review, train.y, cv=unshuffled(train, 5))
    assert scores.mean() == pytest.approx(0.842)
    assert round(model.fit(train.X.review, train.y).score(test.X.review, test.y), 4) == 0.7672
    assert "copies of 8 test rows" in parts.notes[1]


def test_churn(load, split, reference_data):
    prepared = load(reference_data / "telecom_churn.csv", "churn")
    parts = split(prepared, method="random", test_size=0.3, seed=23)
    assert (len(parts.train), len(parts.test)) == (2424, 1039)
    rows = split(prepared, method="random", test_size=0).train
    model, folds = GradientBoostingClassifier(random_state=0), unshuffled(rows, 10)
    scores = cross_val_score(model, rows.X, rows.y, cv=folds, scoring="roc_auc")
    assert round(scores.mean(), 3) == 0.946
