"""Fits candidates on folds, doing shared work once.

- `evaluator.Evaluator` fits and scores `candidates.Candidate`s, and gives a `SearchResult`.
- `scores.score_predictions` scores any `Predictions` as a search does.
- `fitting` fits one candidate on all rows, and predicts with it.
- `stopping` hands a booster the rows that it stops early on, as `boosters` says each library wants.
- `cache.FitCache` keeps finished fits on disk.
- `fingerprint.Fingerprinter` tells settings apart, and `traits.runs_own_code` says where settings
  alone do not determine a fit.

`Evaluator` and `SearchCV` both run on `collector.Collector`. It takes what it can from the cache,
groups the rest into tasks (`planning`), and has `executors` run each through a `runner.Runner`.
"""
