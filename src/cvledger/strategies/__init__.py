"""Which (candidate, fold) pairs a search fits: `search.strategy`.

A strategy is a function of a `scoreboard.Scoreboard`. It asks that for fits, and reads the results
from it. The scoreboard does the shared work once, uses the cache, and keeps the time limit.

- `grid.run` fits every candidate on every fold.
- `race.run` stops the candidates that fall behind.
- `optuna.run` lets a sampler propose each candidate from the scores so far.
"""
