"""Count every use of validation and test rows, and give the score that a team can defend."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cvledger.api.searchcv.estimator import SearchCV

__all__ = ["SearchCV"]


def __getattr__(name: str) -> Any:
    """Load `SearchCV` on first use, since it brings scikit-learn with it."""
    if name != "SearchCV":
        raise AttributeError(f"module 'cvledger' has no attribute '{name}'")
    from cvledger.api.searchcv.estimator import SearchCV

    return SearchCV
