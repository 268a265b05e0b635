"""Scorers as functions of stored predictions, and decision thresholds.

- `metric.get_metric` turns a name or a scorer into a `Metric`. `default_metric` names the default.
- `threshold.parse_rule` and `auto_rule` give the `Rule` that chooses a decision threshold.

`catalog` lists scikit-learn's scorers, and `custom` and `probing` read the user's own. `kernels`
are the ways to compute one, with the formulas in `confusion`, `losses` and `ranking`.
"""
