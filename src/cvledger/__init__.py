"""Count every use of validation and test rows, and give the score that a team can defend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cvledger.api.project import Project
    from cvledger.api.searchcv.estimator import SearchCV
    from cvledger.api.tries import Try
    from cvledger.core.errors import UserError

__all__ = ["Project", "SearchCV", "Try", "UserError"]
_HOMES = {
    "Project": "api.project",
    "SearchCV": "api.searchcv.estimator",
    "Try": "api.tries",
    "UserError": "core.errors",
}


def __getattr__(name: str) -> Any:
    """Load a class on first use, since most bring scikit-learn with them."""
    if name not in _HOMES:
        raise AttributeError(f"module 'cvledger' has no attribute '{name}'")
    return getattr(import_module(f"cvledger.{_HOMES[name]}"), name)
