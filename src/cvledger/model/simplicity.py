"""Which of a family's candidates is the simpler, for `search.select=one_std_err`."""

from typing import Any

from cvledger.core.errors import UserError
from cvledger.model.plan import Plan

_LOW = """C gamma degree max_depth max_leaf_nodes num_leaves n_estimators max_iter learning_rate
    max_features n_components k max_df log_target"""
_HIGH = """alpha ccp_alpha l2_regularization reg_alpha reg_lambda n_neighbors min_samples_leaf
    min_samples_split min_child_samples min_df"""
_SIMPLE_END = dict.fromkeys(_LOW.split(), "low") | dict.fromkeys(_HIGH.split(), "high")


def simplicity_orders(plan: Plan) -> dict[str, dict[str, str]]:
    """Return, by family, the parameters that decide, each with its simple end, in order."""
    tuned: dict[str, dict[str, set[str]]] = {}
    for candidate, values in zip(plan.candidates, plan.values, strict=True):
        for path, value in values.items():
            tuned.setdefault(candidate.family, {}).setdefault(path, set()).add(repr(value))
    orders = {}
    for family, axes in tuned.items():
        ends = {path: _SIMPLE_END.get(path.rpartition("__")[2], "") for path in axes}
        orders[family] = plan.simpler[family] or {path: end for path, end in ends.items() if end}
        varied = [path for path, values in axes.items() if len(values) > 1]
        if varied and not set(varied) & set(orders[family]):
            raise UserError(
                f"search.select is one_std_err, but model.{family} does not say which candidates "
                f"are simpler. Add `simpler: {{{varied[0]}: low}}` to it, or `high`."
            )
    return orders


def simplicity(plan: Plan, family: str) -> list[tuple[Any, ...]]:
    """Return a sort key for each candidate. Families cannot be compared, so `family` leads."""
    order = simplicity_orders(plan).get(family, {})
    return [
        (0, *(_rank(values.get(path), end) for path, end in order.items()))
        if candidate.family == family
        else (1,)
        for candidate, values in zip(plan.candidates, plan.values, strict=True)
    ]


def _rank(value: Any, simple_end: str) -> float:
    # None, or LightGBM's -1, means "no limit".
    if not isinstance(value, int | float) or value == -1:
        return float("inf")
    return value if simple_end == "low" else -value
