"""The ledger's history as it stands: as data, and as tables for people."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from math import isnan, nan
from typing import Any

from cvledger.core.console import number
from cvledger.inference.correction import estimate
from cvledger.ledger.assessment import Assessment
from cvledger.ledger.mlflow.runs import Entry
from cvledger.ledger.records import Scoring
from cvledger.ledger.review import Comparison

LEADERS = 5
EMPTY_AUDIT: dict[str, Any] = {
    "pool_tries": 0,
    "pool_searches": 0,
    "test_looks": 0,
    "searches": [],
    "looks": [],
}


@dataclass(frozen=True)
class Listing:
    title: str
    header: list[str]
    rows: list[list[str]]


def audit_data(assessment: Assessment) -> dict[str, Any]:
    """Return the keys of metrics.json, with the ledger's entries and leaders beside them."""
    metric_of = {past.entry.key: past.entry.tag("metric") for past in assessment.searches}
    first_made = Counter(tried.search.key for tried in assessment.pool.tries.values())
    searches = [
        {
            **_common(past.entry),
            **{name: past.entry.tag(name) for name in ("winner", "metric")},
            "shared_rows": past.overlap.shared if past.overlap else None,
            "candidates": int(past.entry.tag("candidates")),
            "new_tries": first_made[past.entry.key],
            **{name: _figure(past.entry, name) for name in ("cv_best", "cv_corrected", "test")},
        }
        for past in assessment.searches
    ]
    looks = []
    for look in assessment.looks:
        metric = metric_of.get(look.tag("search"), assessment.record.metric)
        described = {name: look.tag(name) for name in ("candidate", "reason")}
        score = {"metric": metric, "test": _figure(look, f"test_{metric}")}
        looks.append(_common(look) | described | score)
        looks[-1]["threshold_only"] = bool(look.tag("threshold_of"))
    return {
        **assessment.figures(),
        "leaks": [vars(leak) for leak in assessment.leaks],
        "findings": assessment.entry.tag("findings").splitlines(),
        "searches": searches,
        "looks": looks,
        "test_rows_predicted": [
            _common(note) | {name: note.tag(name) for name in ("candidate", "file")}
            for note in assessment.predicted
        ],
        "scorings": [_scoring(look) for look in assessment.scorings],
        "discarded": [
            {"try": tried.key, "candidate": tried.candidate.name, "reason": tried.discarded}
            for tried in assessment.pool.tries.values()
            if tried.discarded
        ],
        "leaders": _leaders(assessment),
    }


def _scoring(look: Entry) -> dict[str, Any]:
    scoring = Scoring.model_validate_json(look.tag("scoring"))
    data = _common(look) | {"candidate": look.tag("candidate"), "model": look.tag("scored_model")}
    for name in ("score", "promised"):
        ends = {name: "value", f"{name}_low": "low", f"{name}_high": "high"}
        data |= {key: getattr(getattr(scoring, name), end, None) for key, end in ends.items()}
    return data | scoring.model_dump(exclude={"score", "promised"})


def _figure(entry: Entry, name: str) -> float | None:
    return value if not isnan(value := entry.metrics.get(name, nan)) else None


def iso_time(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds // 1000, UTC).isoformat()


def _common(entry: Entry) -> dict[str, Any]:
    return {
        "key": entry.key,
        "run_id": entry.run_id,
        "time": iso_time(entry.time),
        **{name: entry.tag(name) for name in ("user", "commit", "dvc_experiment", "source")},
        "rows": int(entry.tag("n_rows")),
        "deleted": entry.deleted,
    }


def _leaders(assessment: Assessment) -> list[dict[str, Any]]:
    pool = assessment.pool
    replay, _ = pool.replay(assessment.record.best.key)
    scored = [n for n in pool.contenders() if not isnan(replay.scores[n])]
    found = []
    for at in sorted(scored, key=lambda n: -replay.scores[n])[:LEADERS]:
        tried, corrected = pool.members[at], estimate(replay, at)
        found.append(
            {
                "try": tried.key,
                "candidate": tried.candidate.name,
                "search": tried.search.key,
                "cv_score": float(replay.scores[at]),
                "cv_corrected": corrected.value,
                "cv_corrected_low": corrected.low,
                "cv_corrected_high": corrected.high,
                "suspected_leak": bool(tried.leaks),
            }
        )
    return found


def listings(assessment: Assessment, data: dict[str, Any]) -> list[Listing]:
    def is_loss(item: dict[str, Any]) -> bool:
        name = item.get("metric", assessment.record.metric)
        ours = name == assessment.record.metric
        return assessment.metric.is_loss if ours else name.startswith("neg_")

    def shown(item: dict[str, Any], key: str) -> str:
        return "" if item[key] is None else number(-item[key] if is_loss(item) else item[key])

    def who(item: dict[str, Any]) -> list[str]:
        source = item["source"] or item["dvc_experiment"] or item["commit"][:7]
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

    def with_ends(item: dict[str, Any], key: str) -> str:
        if item[key] is None:
            return ""
        ends = [shown(item, f"{key}_{end}") for end in ("low", "high")]
        return f"{shown(item, key)} ({' to '.join(ends[:: -1 if is_loss(item) else 1])})"

    scorings = [
        [
            *who(item),
            item["file"],
            f"{item['scored_rows']:,}",
            item["candidate"],
            item["metric"].removeprefix("neg_"),
            *(with_ends(item, key) for key in ("score", "promised")),
            item["answer"] or "",
        ]
        for item in data["scorings"]
    ]
    place = {item["key"]: str(at) for at, item in enumerate(data["searches"], 1)}
    searches = [
        [
            place[item["key"]] + "*" * (item["key"] == assessment.record.key),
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
    ends = ["cv_corrected_low", "cv_corrected_high"][:: -1 if assessment.metric.is_loss else 1]
    named = {item["key"]: item["source"] or item["dvc_experiment"] for item in data["searches"]}
    best = [
        [
            item["try"],
            item["candidate"] + " (suspected leak)" * item["suspected_leak"],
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
            "Scores on new rows",
            [*when, "File", "Rows", "Model", "Metric", "Score", "Promised", "Outcome"],
            scorings,
        ),
        Listing(
            "Predictions of test rows",
            [*when, "Rows", "Model", "File"],
            [
                [*who(item), f"{item['rows']:,}", item["candidate"], item["file"]]
                for item in data["test_rows_predicted"]
            ],
        ),
        Listing(
            "Discarded tries",
            ["Try", "Candidate", "Reason"],
            [list(item.values()) for item in data["discarded"]],
        ),
        Listing(
            "Leaders of the pool, corrected now",
            ["Try", "Candidate", "Search", "Score", "Corrected", "95% interval"],
            best,
        ),
    ]
    return [listing for listing in found if listing.rows]


def comparison_in_words(assessment: Assessment, comparison: Comparison) -> str:
    gain = comparison.difference
    answer = {
        "better": "This winner is better",
        "worse": "This winner is worse",
        "undecided": "These rows cannot tell the two apart",
    }[comparison.answer]
    return (
        f"Against {comparison.revision}, whose winner is {comparison.winner}: {answer}. "
        f"The gain in {assessment.metric.title} is {number(gain.value)} "
        f"(95%: {number(gain.low)} to {number(gain.high)}) "
        f"on {comparison.rows:,} shared validation rows, allowing for selection."
    )
