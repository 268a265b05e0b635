"""The correction, intervals, comparisons and the verdict: arrays in, numbers out.

- `replay.Replay` scores a pool of tries under one set of bootstrap draws.
- `correction` reads from it: `estimate`, `best_first` and `history`. `correct` does both steps at
  once, and `pool_scores` and `standard_error` give plain scores and their error.
- `comparison` has `gain` of one try over another, `difference` and `ties`.
- `selection` picks a winner, and `holdout.score_test` scores a look at the test rows.
- `baseline` and `verdict` judge the result.
"""
