"""Whether the settings of a search's strategy go together."""

import signal

from cvledger.config.schema import SearchConfig
from cvledger.core.errors import UserError

AS_ONE_GRID = {"strategy": "grid", "sampler": None, "time_limit": None}
"""The keys of `search` under which given candidates all run on all folds."""


def check_strategy(search: SearchConfig) -> None:
    if search.fit_time_limit and not hasattr(signal, "setitimer"):
        raise UserError(
            f"search.fit_time_limit is {search.fit_time_limit}, which needs Linux or macOS. "
            "Remove it."
        )
    if search.sampler is not None and search.strategy != "optuna":
        raise UserError(
            f"search.sampler is set, which does nothing when search.strategy is {search.strategy}. "
            "Remove it, or choose optuna."
        )
    if search.strategy == "optuna" and not (search.sample or search.time_limit):
        raise UserError(
            "search.strategy is optuna, which needs an end. Set search.sample to a number of "
            "candidates, or search.time_limit to a time such as 10m."
        )
    if search.strategy == "race" and search.select == "one_std_err":
        raise UserError(
            "search.select is one_std_err, but a race stops the simpler candidates that it would "
            "choose from. Set it to best, or search.strategy to grid."
        )
