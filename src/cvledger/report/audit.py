"""The ledger's history as it stands: as data, and as tables for people."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from cvledger.core.console import number
from cvledger.inference.correction import leaders
from cvledger.ledger.history import Past
from cvledger.ledger.records import Damaged
from cvledger.ledger.review import Comparison
from cvledger.ledger.standing import Standing

LEADERS = 5


@dataclass(frozen=True)
class Listing:
    title: str
    header: list[str]
    rows: list[list[str]]


def audit_data(standing: Standing) -> dict[str, Any]:
    """Return the keys of metrics.json, with the searches, looks and leaders beside them."""
    history = standing.history
    metric_of = {past.entry.key: past.entry.tag("metric") for past in history.searches}
    seen: set[str] = {""}
    searches = []
    for past in history.searches:
        entry, tries = past.entry, set(past.entry.tries)
        searches.append(
            {
                **_common(past),
                "winner": entry.tag("winner"),
                "metric": entry.tag("metric"),
                "shared_rows": past.overlap.shared if past.overlap else None,
                "candidates": int(entry.tag("candidates")),
                "new_tries": len(tries - seen),
                **{name: entry.metrics.get(name) for name in ("cv_best", "cv_corrected", "test")},
            }
        )
        seen |= tries
    looks = []
    for past in history.looks:
        metric = metric_of.get(past.entry.tag("search"), standing.record.metric)
        described = {name: past.entry.tag(name) for name in ("candidate", "reason")}
        score = past.entry.metrics.get(f"test_{metric}")
        looks.append({**_common(past), **described, "metric": metric, "test": score})
    return {
        **standing.figures(),
        "findings": history.entry.tag("findings").splitlines(),
        "searches": searches,
        "looks": looks,
        "leaders": _leaders(standing),
    }


def _common(past: Past) -> dict[str, Any]:
    entry = past.entry
    return {
        "key": entry.key,
        "run_id": entry.run_id,
        "time": datetime.fromtimestamp(entry.time // 1000, UTC).isoformat(),
        **{name: entry.tag(name) for name in ("user", "commit", "dvc_experiment")},
        "rows": int(entry.tag("n_rows")),
        "deleted": entry.deleted,
    }


def _leaders(standing: Standing) -> list[dict[str, Any]]:
    pool, history = standing.pool, standing.history
    own = {candidate.key: candidate.name for candidate in standing.record.candidates}
    found = []
    for (block, at), score, corrected in leaders(standing.replay, LEADERS):
        past, numbers = pool.sources[block]
        name = own.get(past.entry.tries[numbers[at]])
        with suppress(Damaged):
            name = name or history.store.files(past.entry).search.candidates[numbers[at]].name
        found.append(
            {
                "candidate": name or "(its record is lost)",
                "search": past.entry.key,
                "cv_score": score,
                "cv_corrected": corrected.value,
                "cv_corrected_low": corrected.low,
                "cv_corrected_high": corrected.high,
            }
        )
    return found


def listings(standing: Standing, data: dict[str, Any]) -> list[Listing]:
    def shown(item: dict[str, Any], key: str) -> str:
        name = item.get("metric", standing.record.metric)
        loss = (
            standing.metric.is_loss if name == standing.record.metric else name.startswith("neg_")
        )
        return "" if item[key] is None else number(-item[key] if loss else item[key])

    def who(item: dict[str, Any]) -> list[str]:
        source = item["dvc_experiment"] or item["commit"][:7]
        return [
            item["time"][:16].replace("T", " "),
            item["user"],
            source + " (deleted)" * item["deleted"],
        ]

    def rows(item: dict[str, Any]) -> str:
        shared = item["shared_rows"]
        whole = shared == item["rows"]
        return f"{item['rows']:,}" + (
            "" if whole else " (lost)" if shared is None else f" ({shared:,} shared)"
        )

    place = {item["key"]: str(at) for at, item in enumerate(data["searches"], 1)}
    searches = [
        [
            place[item["key"]] + "*" * (item["key"] == standing.record.key),
            *who(item),
            rows(item),
            f"{item['new_tries']:,}",
            item["winner"],
            item["metric"].removeprefix("neg_"),
            *(shown(item, key) for key in ("cv_best", "cv_corrected", "test")),
        ]
        for item in data["searches"]
    ]
    looks = [
        [*who(item), f"{item['rows']:,}", item["candidate"], shown(item, "test"), item["reason"]]
        for item in data["looks"]
    ]
    ends = ["cv_corrected_low", "cv_corrected_high"][:: -1 if standing.metric.is_loss else 1]
    named = {item["key"]: item["dvc_experiment"] for item in data["searches"]}
    best = [
        [
            item["candidate"],
            f"{place[item['search']]} {named[item['search']]}".strip(),
            shown(item, "cv_score"),
            shown(item, "cv_corrected"),
            " to ".join(shown(item, end) for end in ends),
        ]
        for item in data["leaders"]
    ]
    when = ["When (UTC)", "Who", "From"]
    found = [
        Listing(
            "Searches, with their scores at the time (* is the one above)",
            ["#", *when, "Rows", "New tries", "Winner", "Metric", "Best", "Corrected", "Test"],
            searches,
        ),
        Listing("Looks at the test rows", [*when, "Rows", "Candidate", "Test", "Reason"], looks),
        Listing(
            "Leaders of the pool, corrected now",
            ["Candidate", "Search", "Score", "Corrected", "95% interval"],
            best,
        ),
    ]
    return [listing for listing in found if listing.rows]


def comparison_in_words(standing: Standing, comparison: Comparison) -> str:
    gain = comparison.difference
    answer = {
        "better": "This winner is better",
        "worse": "This winner is worse",
        "undecided": "These rows cannot tell the two apart",
    }[comparison.answer]
    return (
        f"Against {comparison.revision}, whose winner is {comparison.winner}: {answer}. "
        f"The gain in {standing.metric.title} is {number(gain.value)} "
        f"(95%: {number(gain.low)} to {number(gain.high)}) "
        f"on {comparison.rows:,} shared validation rows, allowing for selection."
    )
