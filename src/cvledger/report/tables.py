"""The page's tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from markupsafe import escape

from cvledger.core.console import counted, number
from cvledger.ledger.assessment import Assessment
from cvledger.ledger.records import SearchRecord
from cvledger.report.ranking import Ranked
from cvledger.report.summary import shortened
from cvledger.report.timeline import tries_after, when

MOST_CAUSES, MOST_EVENTS = 10, 200
TABLE_BYTES = 3_200_000
_ROW_BYTES, _CELL_BYTES = 55, 20  # at most, besides the name


@dataclass(frozen=True)
class CandidateTable:
    columns: list[str]
    rows: list[tuple[Ranked, str, list[str]]]  # with the name, and a figure for each column


def candidate_rows(ranked: list[Ranked]) -> CandidateTable:
    """Return the winner and as many of the best as the page has room for."""
    columns: dict[str, Callable[[Ranked], float | None]] = {
        "Validation": lambda item: item.validation,
        "Spread": lambda item: item.candidate.std,
        "Train": lambda item: item.train,
        "Test": lambda item: item.test,
        "Threshold": lambda item: item.candidate.threshold,
        "Fit time (s)": lambda item: item.candidate.fit_time,
    }
    columns = {k: of for k, of in columns.items() if any(of(item) is not None for item in ranked)}
    if not any(item.candidate.std for item in ranked):  # One fold has no spread.
        columns.pop("Spread", None)
    scales = {"Spread": ranked[0].validation, "Fit time (s)": 1.0}

    def cell(name: str, value: float | None) -> str:
        return "" if value is None else number(value, like=scales.get(name))

    rows, room = [], TABLE_BYTES
    for item in ranked:
        name = shortened(item.candidate.name, 400)
        room -= len(escape(name).encode()) + _ROW_BYTES + _CELL_BYTES * len(columns)
        if room >= 0 or item.winner:
            rows.append((item, name, [cell(k, of(item)) for k, of in columns.items()]))
    return CandidateTable(list(columns), rows)


def failures(record: SearchRecord) -> list[tuple[str, str]]:
    """Return the commonest causes of failed fits, each with the candidates that it struck."""
    return _by_cause((candidate.name, candidate.error) for candidate in record.candidates)


def stopped(record: SearchRecord) -> list[tuple[str, str]]:
    """Return when and why candidates were stopped, in the form of `failures`."""
    return _by_cause((c.name, c.stopped and f"Stopped {c.stopped}.") for c in record.candidates)


def _by_cause(candidates: Iterable[tuple[str, str | None]]) -> list[tuple[str, str]]:
    causes = defaultdict(list)
    for name, cause in candidates:
        if cause:
            causes[cause].append(shortened(name, 120))
    ordered = sorted(causes.items(), key=lambda cause: -len(cause[1]))
    found = [
        (", ".join(names[:3]) + f" and {len(names) - 3:,} more" * (len(names) > 3), cause)
        for cause, names in ordered[:MOST_CAUSES]
    ]
    if rest := sum(len(names) for _, names in ordered[MOST_CAUSES:]):
        found.append((counted(rest, "more candidate"), "See reports/candidates.csv."))
    return [(names, shortened(cause, 500)) for names, cause in found]


def events(assessment: Assessment) -> list[list[str]]:
    """Return the latest searches and looks, the newest first. Their scores are the audit's."""
    found = []
    for place, (entry, _) in enumerate(tries_after(assessment), 1):
        own = " (this one)" * (entry.key == assessment.record.key)
        among = counted(int(entry.tag("candidates")), "candidate")
        among += f" from {entry.tag('source')}" if entry.tag("source") else ""
        found.append((entry, f"Search {place}{own}", entry.tag("winner"), among))
    found += [
        (look, "Look", look.tag("candidate"), look.tag("reason")) for look in assessment.looks
    ]
    for note in assessment.predicted:
        rows = counted(int(note.tag("n_rows")), "test row")
        found.append((note, "Predicted", note.tag("candidate"), f"{rows} in {note.tag('file')}"))
    found.sort(key=lambda event: event[0].time)
    return [
        [when(entry.time), *(shortened(text, 1000) for text in (entry.tag("user"), *texts))]
        for entry, *texts in reversed(found[-MOST_EVENTS:])
    ]
