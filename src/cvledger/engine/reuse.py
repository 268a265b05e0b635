"""Which fits the cache may hold, and under what keys.

No key can cover all that the user's own code reads: files, variables, other programs, the clock.
So own code always runs. The library steps behind it are stored with a digest of the tables that it
gave them, and count only if it gives the same again. A fit that ends in own code is not stored.
"""

import hashlib
import platform
from collections import Counter
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import scipy
import sklearn

from cvledger.engine.cache import FORMAT, DamagedEntry, FitCache
from cvledger.engine.fingerprint import Fingerprinter, data_key
from cvledger.engine.job import FitResult, Job
from cvledger.engine.planning import StepChain


class StoredFits:
    """One job's fits in a cache. Troubles with the disk are counted in `notices`, not raised."""

    def __init__(self, cache: FitCache, job: Job) -> None:
        self._cache, self._job = cache, job
        fingerprint = Fingerprinter()
        versions = FORMAT, version("cvledger"), platform.python_version(), np, scipy, pd, sklearn
        data = data_key(job.X, job.y, job.weight), job.stopping
        common = fingerprint(versions, data, job.fit_params, job.seed, job.scorer.identity()).key
        self._folds = [fingerprint(common, *split).key for split in job.splits]

    @staticmethod
    def names(chains: list[StepChain], config: dict[str, Any]) -> list[str | None]:
        """Return each candidate's part of its keys, or None if it ends in own code."""
        setting = Fingerprinter()(config).key
        return [
            None
            if chain.steps[-1].own_code
            else " ".join(
                [setting, type(chain.whole).__module__, *chain.keys, str(chain.own_depth)]
            )
            for chain in chains
        ]

    def _key(self, name: str, fold: int) -> str:
        return hashlib.sha256(f"{self._folds[fold]} {name}".encode()).hexdigest()[:32]

    def find(self, name: str, fold: int, notices: Counter[str]) -> FitResult | None:
        """A result that has an `own_output` holds only once that has been confirmed."""
        try:
            stored = self._cache.get(self._key(name, fold))
        except DamagedEntry:
            notices["A cache entry was damaged, so it was fitted again."] += 1
            return None
        if stored is None or not self._job.scorer.rescore(stored, *self._job.splits[fold]):
            return None
        stored.train_outputs = {}  # They have served, and many results may wait to be confirmed.
        return stored

    def keep(
        self, name: str, fold: int, chain: StepChain, result: FitResult, notices: Counter[str]
    ) -> None:
        """Failures are not kept, since the cause may have been passing, nor are chance results."""
        fitted_whole = chain.own_depth and not result.own_output
        if result.error or result.faults or not result.repeatable or fitted_whole:
            return
        try:
            self._cache.put(self._key(name, fold), result)
        except OSError as error:
            notices[
                f"A fit could not be kept in {self._cache.folder}: {error.strerror}. The results "
                "are whole, but a rerun will fit it again unless that folder can be written to."
            ] += 1
