"""The looks on record, as a try's assessment may use them."""

from collections.abc import Iterator

from cvledger.ledger.files import Look
from cvledger.ledger.history import History
from cvledger.ledger.looks import enough


def looks_at_try(history: History, key: str) -> Iterator[tuple[Look, float | None]]:
    """Yield the looks at refits of one try, oldest first, each with its threshold."""
    for past in history.looks:
        if not (files := history.look_files(past)):
            continue
        record = files.look.record
        tried, threshold = record.tried, record.threshold
        if not tried and (search := history.search(record.search)):  # Format 1 has the name alone.
            for _, batch in history.batches(search):
                for candidate in batch.candidates:
                    if candidate.name == record.name:
                        tried, threshold = candidate.key, candidate.threshold
        if tried == key:
            yield files.look, threshold


def untuned(history: History, look: Look) -> Look | None:
    """Return a look without the rows that a search had tuned on, or None if too few are left.

    A look takes no such row, unless that search was then in another ledger.
    """
    position = history.position_of(look)
    tuned = (position >= 0) & history.tuned_on(look.record.origin.time)[position]
    if not tuned.any():
        return look
    return look.take(~tuned) if enough(~tuned).any() else None
