"""Describing an entry by its stored files, since anyone may edit its tags in MLflow's UI."""

from contextlib import suppress

from cvledger.ledger.files import Damaged, Files
from cvledger.ledger.mlflow.runs import PREFIX, Entry, growth_tags, look_run, search_run
from cvledger.ledger.records import SearchRecord


def header_tags(files: Files) -> dict[str, str]:
    """Return the tags that a search or a look was entered with, or none if its files are lost."""
    for describe in (search_run, look_run):
        with suppress(Damaged):
            return {k: v for k, v in describe(files).tags.items() if k.startswith(PREFIX)}
    return {}


def counted_tags(entry: Entry, files: Files) -> dict[str, str]:
    """Return the tags that count a search's tries. The old ones serve where a file is lost."""
    batches = max(files.batch_count(), entry.batches) if entry.tag("source") else 1
    records: list[SearchRecord] = []
    for number in range(batches):
        with suppress(Damaged):
            records.append(files.batch(number))
    if not records:
        return {}
    tries = [key for record in records for key in record.tries]
    if len(records) < batches:
        read = set(tries)
        lost = [key for key in entry.tries if key and key not in read]
        tries = entry.tries if read <= set(entry.tries) else tries + lost
    alike = (record for record in records if record.metric == records[0].metric)
    tags = growth_tags(max(alike, key=lambda record: record.standing), tries, 0, batches)
    return {name: value for name, value in tags.items() if name.startswith(PREFIX)}
