import pickle

import numpy as np
import pandas as pd
import pytest
from engine.plain import calls, same, seeds
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline

from cvledger import SearchCV
from cvledger.engine import fitting
from cvledger.engine.shortcuts.words import sharing_words

WORDS = "the a Good good bad film plot café naïve x_1 42 it's so-so awful fine THE dull".split()  # noqa: SIM905
OPTIONS = {
    "min_df": [2, 0.2],
    "max_df": [0.5, 3],
    "max_features": [1, 4],
    "ngram_range": [(1, 2), (2, 2)],
    "analyzer": ["char_wb"],
    "binary": [True],
    "lowercase": [False],
    "stop_words": ["english", ["good"]],
    "strip_accents": ["unicode"],
    "token_pattern": [r"\S+"],
    "dtype": [np.float32],
    "vocabulary": [["good", "absent", "bad"]],
}
vectorisers = st.builds(
    lambda kind, chosen: kind(**dict(chosen)),
    st.sampled_from([CountVectorizer, TfidfVectorizer]),
    st.lists(st.sampled_from([(k, v) for k in OPTIONS for v in OPTIONS[k]]), max_size=4),
)
texts = st.lists(
    st.lists(st.sampled_from(WORDS) | st.text(max_size=5), max_size=6).map(" ".join), min_size=3
)


def reviews(seed=0, rows=40):
    random = np.random.default_rng(seed)
    X = [" ".join(random.choice(WORDS, random.integers(0, 9))) for _ in range(rows)]
    return X, np.array(["neg", "pos"])[np.arange(rows) % 2]


def outcome(vectoriser, train, other):
    try:
        matrices = vectoriser.fit_transform(train), vectoriser.transform(other)
    except ValueError as error:
        return str(error)
    entries = [(m.dtype, m.data.tolist(), m.indices.tolist(), m.indptr.tolist()) for m in matrices]
    return vectoriser.vocabulary_, entries


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=80)
@given(vectorisers, texts, texts)
def test_the_matrices_are_equal_entry_for_entry(vectoriser, first, second):
    shared = clone(vectoriser)
    with sharing_words([shared]):
        found = [outcome(shared, *pair) for pair in [(first, second), (second, first)]]
    plain = [outcome(clone(vectoriser), *pair) for pair in [(first, second), (second, first)]]
    assert found == plain


@settings(max_examples=10)
@given(vectorisers, seeds, st.booleans())
def test_searches(vectoriser, seed, in_columns):
    X, y = reviews(seed)
    path = "words"
    if in_columns:
        X = pd.DataFrame({"review": X, "stars": np.arange(len(y)) % 5})
        vectoriser = ColumnTransformer([("review", vectoriser, "review")], remainder="passthrough")
        path = "words__review"
    pipeline = Pipeline([("words", vectoriser), ("clf", LogisticRegression())])
    grid = {f"{path}__max_df": [0.01, 0.3, 0.99, 1.0], f"{path}__max_features": [None, 5]}
    same(pipeline, grid, X, y, scoring="neg_log_loss")


def test_each_text_is_tokenised_once():
    X, y = reviews()
    pipeline = Pipeline([("words", TfidfVectorizer()), ("clf", MultinomialNB())])
    grid = {"words__min_df": [1, 2], "words__max_features": [3, None]}
    with calls(CountVectorizer, "decode") as decoded:
        SearchCV(pipeline, grid, refit=False, return_train_score=True).fit(X, y)
    assert len(decoded) == len(set(X))


class Reversing(CountVectorizer):
    def build_tokenizer(self):
        return lambda text: text[::-1].split("o")


@pytest.mark.parametrize(
    "vectoriser",
    [Reversing(), CountVectorizer(analyzer=str.split), CountVectorizer(tokenizer=list)],
)
def test_the_users_own_tokens_take_the_plain_path(vectoriser):
    pipeline = Pipeline([("words", CountVectorizer()), ("clf", MultinomialNB())])
    same(pipeline, {"words": [CountVectorizer(), vectoriser]}, *reviews(), scoring="neg_log_loss")


def test_bytes_and_a_missing_text():
    X, y = reviews()
    pipeline = Pipeline([("words", CountVectorizer()), ("clf", MultinomialNB())])
    assert same(pipeline, {"words__min_df": [1, 2]}, [text.encode() for text in X], y)
    same(pipeline, {"words__min_df": [1, 2]}, [np.nan, *X[1:]], y)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_predicting_in_pieces_leaves_plain_models(monkeypatch, n_jobs):
    monkeypatch.setattr(fitting, "_TEXTS_AT_ONCE", 15)
    X, y = reviews()
    models = [
        Pipeline([("words", TfidfVectorizer(min_df=low)), ("clf", MultinomialNB())])
        for low in (1, 9)
    ]
    models = [model.fit(X, y == "pos") for model in models]
    new = reviews(1)[0]
    for model, found in zip(
        models, fitting.predict_many(models, new, 2, n_jobs=n_jobs), strict=True
    ):
        assert found["proba"].tolist() == model.predict_proba(new)[:, 1].tolist()
        assert b"cvledger" not in pickle.dumps(model)
