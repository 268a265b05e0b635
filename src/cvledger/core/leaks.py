"""A reason to distrust a score."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Leak:
    """Evidence that validation rows' targets reach the model by a way that new rows will lack.

    `name` is the column or candidate that a user lists to accept the leak. `message` names the
    cause and the fix.
    """

    kind: Literal["time", "group", "feature", "copies", "candidate"]
    name: str
    message: str
