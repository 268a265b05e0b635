"""Texts as counts of terms, from which any fold's vocabulary and matrices can be cut."""

from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse


class Vocabulary(dict[str, int]):
    """Terms numbered in alphabetical order. `ids` are their numbers in the `corpus`."""

    ids: np.ndarray
    corpus: object


@dataclass(frozen=True)
class _Learnt:
    """The terms of some rows that are frequent enough, in the order of their first use."""

    of: tuple[list[int], float]
    ids: np.ndarray
    terms: np.ndarray
    alphabetical: np.ndarray
    counts: Any


class Corpus:
    """Each text's terms in the order of their first use, with their counts.

    Matrices are returned as the data, indices and row bounds of the CSR format.
    """

    def __init__(self) -> None:
        self.ids: defaultdict[str, int] = defaultdict()
        self.ids.default_factory = self.ids.__len__
        self.entries = array("i")
        self._counts, self._ends = array("i"), array("q", [0])
        self._rows: dict[str, int] = {}
        self._learnt: _Learnt | None = None
        self._name = object()
        self._taken: deque[tuple[list[int], Any]] = deque(maxlen=2)

    def rows(self, texts: list[str], analyze: Callable[[str], list[str]]) -> list[int]:
        for document in texts:
            if document not in self._rows:
                counted = Counter(analyze(document))
                self.entries.extend(map(self.ids.__getitem__, counted))
                self._counts.extend(counted.values())
                self._rows[document] = len(self._rows)
                self._ends.append(len(self.entries))
        return [self._rows[document] for document in texts]

    def _take(self, rows: list[int]) -> Any:
        arrays = [np.frombuffer(a, a.typecode) for a in (self._counts, self.entries, self._ends)]
        arrays[2] = arrays[2].astype(np.int32 if len(self.entries) < 2**31 else np.int64)
        return sparse.csr_array(tuple(arrays), shape=(len(self._rows), len(self.ids)))[rows]

    def learn(self, rows: list[int], low: float, high: float) -> tuple[Vocabulary, Any]:
        """Return the terms that `low` to `high` of these rows use, and their counts."""
        if self._learnt is None or self._learnt.of != (rows, low):
            self._learnt = self._frequent(rows, low)
        learnt = self._learnt
        keep = np.diff(learnt.counts.indptr) <= high
        named = learnt.alphabetical[keep[learnt.alphabetical]]
        vocabulary = Vocabulary(zip(learnt.terms[named].tolist(), range(len(named)), strict=True))
        vocabulary.ids, vocabulary.corpus = learnt.ids[named], self._name
        # Each row lists its terms by first use, and so does scikit-learn's. Sums depend on that.
        counts = learnt.counts[:, np.flatnonzero(keep)].tocsr()
        column = np.zeros(len(keep), dtype=counts.indices.dtype)
        column[named] = np.arange(len(named))
        return vocabulary, (counts.data, column[keep].take(counts.indices), counts.indptr)

    def _frequent(self, rows: list[int], low: float) -> _Learnt:
        counts = self._take(rows)
        first = np.full(len(self.ids), counts.nnz)
        np.minimum.at(first, counts.indices, np.arange(counts.nnz))
        ids = np.flatnonzero(np.bincount(counts.indices) >= max(low, 1))
        ids = ids[np.argsort(first[ids])]
        terms = np.array(list(self.ids), dtype=object)[ids]
        order = np.array(sorted(range(len(ids)), key=terms.tolist().__getitem__), dtype=np.intp)
        return _Learnt((rows, low), ids, terms, order, counts.tocsc()[:, ids])

    def count(self, rows: list[int], vocabulary: Any) -> Any:
        is_ours = getattr(vocabulary, "corpus", None) is self._name
        if is_ours and len(vocabulary.ids) == len(vocabulary):
            ids = vocabulary.ids
        else:
            # A term that no text has used gets an id too, and so an empty column.
            ids = np.empty(len(vocabulary), dtype=np.int32)
            ids[list(vocabulary.values())] = list(map(self.ids.__getitem__, vocabulary))
        counts = self._by_term(rows)[:, ids].tocsr()
        return counts.data, counts.indices, counts.indptr

    def _by_term(self, rows: list[int]) -> Any:
        """A fold's training and validation rows come back for each vocabulary."""
        for known, counts in self._taken:
            if known == rows and counts.shape[1] == len(self.ids):
                return counts
        self._taken.append((rows, self._take(rows).tocsc()))
        return self._taken[-1][1]
