"""Out-of-fold predictions of all candidates, gathered into arrays as they arrive."""

import numpy as np

from cvledger.core.predictions import Output
from cvledger.engine.job import Splits


class Slots:
    """A slot is one validation row of one fold. `edges` bound each fold's slots."""

    def __init__(self, splits: Splits, n_candidates: int) -> None:
        validation = [rows for _, rows in splits]
        sizes = [len(rows) for rows in validation]
        self.row = np.concatenate(validation)
        self.fold = np.repeat(np.arange(len(sizes)), sizes)
        self.edges = np.cumsum([0, *sizes])
        self.outputs: dict[Output, np.ndarray] = {}
        self._filled: dict[Output, np.ndarray] = {}
        self._n_candidates = n_candidates

    def of(self, fold: int) -> slice:
        return slice(self.edges[fold], self.edges[fold + 1])

    def add(
        self, candidate: int, fold: int, outputs: dict[Output, np.ndarray], n_classes: int
    ) -> None:
        for kind, values in outputs.items():
            if kind not in self.outputs:
                shape = self._n_candidates, len(self.row), *values.shape[1:]
                is_code = kind == "label" and n_classes
                self.outputs[kind] = np.zeros(shape, values.dtype if is_code else np.float64)
                self._filled[kind] = np.zeros(self._n_candidates, dtype=int)
            self.outputs[kind][candidate, self.of(fold)] = values
            self._filled[kind][candidate] += 1

    def has(self, kind: Output) -> np.ndarray:
        """Return which candidates gave this output on every fold."""
        return self._filled.get(kind, np.zeros(self._n_candidates)) == len(self.edges) - 1
