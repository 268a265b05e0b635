"""The error that users are meant to read."""

from collections import Counter
from collections.abc import Iterable, Sequence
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

    def __init__(self, names: Sequence[str], causes: Sequence[str | None]) -> None:
        self._given = names, causes
        self.causes = Counter(cause for cause in causes if cause)
        listed = "".join(f"\n  {line}" for line in failures(names, causes))
        super().__init__(f"Every candidate failed, so there is no winner.{listed}")

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), self._given


def failures(names: Sequence[str], causes: Sequence[str | None]) -> list[str]:
    """Return a line for each of the commonest causes, which names the first candidate it hit."""
    lines = []
    for cause, count in Counter(filter(None, causes)).most_common(5):
        which = f"{'such as ' * (count > 1)}{names[causes.index(cause)]}"
        lines.append(f"{counted(count, 'candidate')} failed, {which}: {cause}")
    return lines


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the choice nearest to `word`, or else lists the choices."""
    names = [str(choice) for choice in choices]
    if near := get_close_matches(str(word), names, n=1):
        return f"Did you mean '{near[0]}'?"
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"Choose from: {', '.join(names[:20])}{more}."
