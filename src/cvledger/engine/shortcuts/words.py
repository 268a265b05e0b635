"""Tokenise each text once, for every fold and every vocabulary.

The vectoriser's own `fit` gets the matrix that it would have counted, pruned by `min_df` and
`max_df` and sorted from the fold's training rows, entry for entry and in the same order, and does
the rest. Texts are known by their content, so it does not matter which steps they came through.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import text
from sklearn.utils._sparse import _align_api_if_sparse

from cvledger.engine.shortcuts.corpus import Corpus, Vocabulary
from cvledger.engine.traits import leaves

_MAX_ENTRIES = 40_000_000
"""Counts to keep beside those of the settings in use: 8 bytes each."""
_SETTINGS = ("analyzer", "lowercase", "ngram_range", "stop_words", "strip_accents", "token_pattern")
_DEFAULT_PATTERN = r"(?u)\b\w\w+\b"
_SPACES = {code: code if re.match(r"\w", chr(code)) else 32 for code in range(128)}
_in_use: ContextVar["Corpora | None"] = ContextVar("corpora", default=None)


class Corpora:
    """One corpus for each way of tokenising."""

    def __init__(self) -> None:
        self._corpora: dict[str, Corpus] = {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)

    def of(self, vectoriser: Any) -> Corpus:
        key = repr([getattr(vectoriser, name) for name in _SETTINGS])
        corpus = self._corpora.pop(key, None) or Corpus()
        while sum(len(other.entries) for other in self._corpora.values()) > _MAX_ENTRIES:
            del self._corpora[next(iter(self._corpora))]
        self._corpora[key] = corpus
        return corpus


class _SharedCounts(text.CountVectorizer):
    def build_tokenizer(self) -> Callable[[str], list[str]]:
        by_pattern = super().build_tokenizer()
        if self.token_pattern != _DEFAULT_PATTERN:
            return by_pattern

        def tokenise(document: str) -> list[str]:
            if not document.isascii():
                return by_pattern(document)
            return [word for word in document.translate(_SPACES).split() if len(word) > 1]

        return tokenise

    def _count_vocab(self, raw_documents: Any, fixed_vocab: bool) -> tuple[dict[str, int], Any]:
        texts = raw_documents.tolist() if hasattr(raw_documents, "tolist") else list(raw_documents)
        corpora = _in_use.get()
        if corpora is None or set(map(type, texts)) != {str}:
            return super()._count_vocab(texts, fixed_vocab)
        corpus = corpora.of(self)
        rows = corpus.rows(texts, self.build_analyzer())
        if fixed_vocab:
            vocabulary, parts = self.vocabulary_, corpus.count(rows, self.vocabulary_)
        else:
            low, high = (
                limit * (1 if isinstance(limit, Integral) else len(rows))
                for limit in (self.min_df, self.max_df)
            )
            vocabulary, parts = corpus.learn(rows, low, high)
            if not vocabulary:
                return super()._count_vocab(texts, fixed_vocab)  # To fail in its own words.
        matrix = sparse.csr_array(parts, shape=(len(rows), len(vocabulary)), dtype=self.dtype)
        return vocabulary, _align_api_if_sparse(matrix)

    def _sort_features(self, X: Any, vocabulary: dict[str, int]) -> Any:
        return X if isinstance(vocabulary, Vocabulary) else super()._sort_features(X, vocabulary)

    def _limit_features(self, X: Any, vocabulary: dict[str, int], *limits: Any) -> Any:
        if isinstance(vocabulary, Vocabulary) and len(vocabulary) <= (self.max_features or np.inf):
            return X
        return super()._limit_features(X, vocabulary, *limits)


# They bear the names of their parents, which appear in error messages.
class CountVectorizer(_SharedCounts):
    pass


class TfidfVectorizer(text.TfidfVectorizer, _SharedCounts):
    pass


_SHARING = {text.CountVectorizer: CountVectorizer, text.TfidfVectorizer: TfidfVectorizer}


def vectorisers(estimator: Any) -> list[Any]:
    """Return the vectorisers whose tokens depend on the text alone. A user's function may not."""
    return [
        leaf
        for leaf in leaves(estimator)
        if type(leaf) in _SHARING
        and leaf.input == "content"
        and leaf.preprocessor is None
        and leaf.tokenizer is None
        and not callable(leaf.analyzer)
        and not callable(leaf.strip_accents)
    ]


def share_words(estimator: Any) -> list[Any]:
    """Make the vectorisers inside `estimator` count through the corpora in use; return them."""
    found = vectorisers(estimator)
    for vectoriser in found:
        vectoriser.__class__ = _SHARING.get(type(vectoriser), type(vectoriser))
    return found


@contextmanager
def sharing_words(estimators: list[Any]) -> Iterator[None]:
    """Share words among the caller's own estimators, and give them back as they were."""
    changed = [vectoriser for estimator in estimators for vectoriser in share_words(estimator)]
    originals = {sharing: plain for plain, sharing in _SHARING.items()}
    try:
        with Corpora().in_use():
            yield
    finally:
        for vectoriser in changed:
            vectoriser.__class__ = originals.get(type(vectoriser), type(vectoriser))
