"""Different first steps may give one table, as two values of `max_df` give one vocabulary."""

from cvledger.engine.job import FitResult
from cvledger.engine.preprocessing import LARGE, FoldData, cells

_MAX_TABLES = 50
_Results = dict[tuple[str, ...], list[FitResult]]


class EqualTables:
    """A fold's latest tables, each with the results of the last steps fitted on it."""

    def __init__(self) -> None:
        self._seen: list[tuple[FoldData, _Results]] = []
        self._cells = 0

    def results_on(self, data: FoldData) -> _Results:
        """Return the results by the last steps' keys, for the caller to add to."""
        size = cells(data.fit)
        if size > LARGE:
            return {}
        for other, results in reversed(self._seen):
            # The size spares most tables the reading that a digest takes.
            if other is data or (cells(other.fit) == size and other.digest == data.digest):
                return results
        self._seen.append((data, {}))
        self._cells += size
        while self._cells > LARGE or len(self._seen) > _MAX_TABLES:
            self._cells -= cells(self._seen.pop(0)[0].fit)
        return self._seen[-1][1]
