"""A search's use of the cache: its keys, and carrying on when the disk fails."""

import hashlib
import platform
from collections import Counter
from importlib.metadata import version

import numpy as np
import pandas as pd
import scipy
import sklearn

from cvledger.engine.cache import FORMAT, DamagedEntry, FitCache
from cvledger.engine.fingerprint import Fingerprinter
from cvledger.engine.job import FitResult, Job


class Reuse:
    """Troubles with the cache are counted in `notices`; none of them stops the search."""

    def __init__(self, cache: FitCache, job: Job, notices: Counter[str]) -> None:
        self._cache, self._job, self._notices = cache, job, notices
        fingerprint = Fingerprinter()
        versions = FORMAT, version("cvledger"), platform.python_version(), np, scipy, pd, sklearn
        data = job.X, job.y, job.weight, job.fit_params, cache.rests_on
        common = fingerprint(versions, data, job.seed, job.config, job.judge.identity()).key
        self._folds = [fingerprint(common, *split).key for split in job.splits]
        self._recipes = [
            " ".join([type(chain.whole).__module__, *(step.key for step in chain.steps)])
            for chain in job.chains
        ]

    def _key(self, candidate: int, fold: int) -> str:
        name = f"{self._folds[fold]} {self._recipes[candidate]}"
        return hashlib.sha256(name.encode()).hexdigest()[:32]

    def find(self, candidate: int, fold: int, train_rows: np.ndarray) -> FitResult | None:
        try:
            stored = self._cache.get(self._key(candidate, fold))
        except DamagedEntry:
            self._notices["A cache entry was damaged, so it was fitted again."] += 1
            return None
        return stored if stored and self._job.judge.complete(stored, train_rows) else None

    def keep(self, candidate: int, fold: int, outcome: FitResult) -> None:
        """Failures are not kept, since the cause may have been passing, nor are chance results."""
        if outcome.error or outcome.faults or not outcome.repeatable:
            return
        try:
            self._cache.put(self._key(candidate, fold), outcome)
        except OSError as error:
            self._notices[
                f"A fit could not be kept in {self._cache.folder}: {error.strerror}. The results "
                "are whole, but a rerun will fit it again unless that folder can be written to."
            ] += 1
