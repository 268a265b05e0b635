"""The error that users are meant to read."""

from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches

from cvledger.core.console import counted


class UserError(ValueError):
    """A fault that the user can mend. Commands print it without a traceback.

    The message names the setting, its value and the fix. `settings` lists the settings that would
    mend it, such as `data.encoding`, for a caller that offers them under other names.
    """

    def __init__(self, message: object = "", *, settings: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.settings = tuple(settings)


class AllFailedError(UserError):
    """A search has no winner. `causes` counts the candidates by the reason that they failed."""

    def __init__(self, causes: Iterable[str | None]) -> None:
        self.causes = Counter(cause for cause in causes if cause)
        commonest = self.causes.most_common(5)
        listed = "".join(f"\n  {counted(n, 'candidate')}: {cause}" for cause, n in commonest)
        super().__init__(f"Every candidate failed, so there is no winner.{listed}")

    def __reduce__(self) -> tuple[type, tuple[list[str]]]:
        return type(self), (list(self.causes.elements()),)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the choice nearest to `word`, or else lists the choices."""
    names = [str(choice) for choice in choices]
    if near := get_close_matches(str(word), names, n=1):
        return f"Did you mean '{near[0]}'?"
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"Choose from: {', '.join(names[:20])}{more}."
