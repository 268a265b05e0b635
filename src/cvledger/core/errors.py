"""The error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A fault that the user can mend. Commands print it without a traceback.

    The message names the setting, its value and the fix. `settings` lists the settings that would
    mend it, such as `data.encoding`, for a caller that offers them under other names.
    """

    def __init__(self, message: object = "", *, settings: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.settings = tuple(settings)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the choice nearest to `word`, or else lists the choices."""
    names = [str(choice) for choice in choices]
    if near := get_close_matches(str(word), names, n=1):
        return f"Did you mean '{near[0]}'?"
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"Choose from: {', '.join(names[:20])}{more}."
