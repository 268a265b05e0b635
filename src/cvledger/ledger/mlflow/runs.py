"""Searches, candidates and looks as MLflow runs.

An entry is counted from its files. Its tags repeat what counting needs, so that one whose files
are lost still counts. MLflow's UI lets anyone edit tags, but not parameters, so the facts by which
an entry is found are parameters too.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from cvledger.config.documents import dotted, leaves
from cvledger.ledger.files import Files
from cvledger.ledger.records import FORMAT, Origin, Record, SearchRecord

PREFIX = "cvledger."
_KEYS_PER_TAG = 280  # Some servers cut a tag at 5,000 characters.
_PARAMETER_LENGTH = 500  # The same for a parameter.
KINDS = ("search", "look", "note")
# The tags that every search and look has, and then the others that never change.
HEADER = ("kind", "format", "key", "target", "table", "rows", "n_rows", "project", "user")
_FIXED = (
    *(*HEADER, "source", "commit", "metric", "search", "candidate", "reason", "threshold_of"),
    *("scored_model", "scoring"),
)


@dataclass(frozen=True)
class Run:
    """What to write. `artifacts` maps a folder of the run to a folder on disk."""

    time: int
    tags: dict[str, str]
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    artifacts: dict[str, Path] = field(default_factory=dict)

    def tag(self, name: str) -> str:
        return self.tags.get(PREFIX + name, "")

    @property
    def batches(self) -> int:
        return int(text) if (text := self.tag("batches")).isdecimal() else 1


@dataclass(frozen=True, kw_only=True)
class Entry(Run):
    """A run as the store holds it."""

    run_id: str
    experiment_id: str
    artifact_uri: str
    running: bool
    deleted: bool

    @property
    def key(self) -> str:
        return self.tag("key")

    @property
    def stored(self) -> bool:
        """Tell whether its files arrived. Until they have, nobody has seen its scores."""
        return bool(self.tag("stored"))

    @cached_property
    def tries(self) -> list[str]:
        names = [name for name in self.tags if name.startswith(f"{PREFIX}tries.")]
        chunks = (self.tags[name] for name in sorted(names, key=lambda name: (len(name), name)))
        return [key.strip("-") for chunk in chunks for key in chunk.split(",")]


def fixed_params(run: Run) -> dict[str, str]:
    """Return the parameters that make a run an entry. They are logged last, in one request."""
    names = run.tags if run.tag("kind") == "note" else [PREFIX + name for name in _FIXED]
    facts = {name: run.tags.get(name, "") for name in names if name.startswith(PREFIX)}
    facts[PREFIX + "stored"] = "true"
    return {name: value[:_PARAMETER_LENGTH] for name, value in facts.items() if value}


def entry_of(run: Any) -> Entry:
    """Read MLflow's run. Where a tag disagrees with its parameter, the parameter holds."""
    tags = dict(run.data.tags)
    for name, value in run.data.params.items():
        if name.startswith(PREFIX) and tags.get(name, "")[:_PARAMETER_LENGTH] != value:
            tags[name] = value
    if run.info.status == "FINISHED":  # Format 1 has no parameter that says so.
        tags[PREFIX + "stored"] = "true"
    entry = Entry(
        run.info.start_time,
        tags,
        run.data.params,
        run.data.metrics,
        run_id=run.info.run_id,
        experiment_id=run.info.experiment_id,
        artifact_uri=run.info.artifact_uri,
        running=run.info.status == "RUNNING",
        deleted=run.info.lifecycle_stage != "active",
    )
    if entry.tag("kind") == "search" and not entry.tag("candidates").isdecimal():
        tags[PREFIX + "candidates"] = str(len(entry.tries))
    return entry


def search_run(files: Files, model: Path | None = None) -> Run:
    """Describe a search by its first batch."""
    record = files.search
    tags = _tags(
        record,
        "search",
        "",
        metric=record.metric,
        n_rows=len(files.position),
        rules=record.rules,
        versions=json.dumps(record.versions),
    )
    settings = {key: value for key, value in record.config.items() if key != "model"}
    settings["data"] = {**settings["data"], "columns": None, "source": None}
    params = {dotted(address): value for address, value in leaves(settings) if value is not None}
    metrics = {"cv_best": record.cv_best}
    # MLflow's parameters never change, and the winner of a search from Python may.
    if not record.origin.source:
        params |= {"model": ", ".join(record.config["model"]), "family": record.best.family}
        params = record.best.params | params
        metrics |= {"candidates": len(record.candidates), "failed": record.failed}
    tags |= growth_tags(record, record.tries, 0, 1)
    artifacts = {"ledger": files.folder, **({"model": model} if model else {})}
    return Run(record.origin.time, tags, _params(params), numbers(metrics), artifacts)


def growth_tags(best: SearchRecord, tries: list[str], start: int, batches: int) -> dict[str, str]:
    """Return the tags that change when a search's `tries` have grown from `start` on.

    `best` is the batch that holds the search's winner.
    """
    name = f"{best.best.name}, best of {len(tries)}"
    if place := best.origin.source or best.origin.dvc_experiment:
        name += f" ({place})"
    tags = {"winner": best.best.name, "candidates": len(tries), "batches": batches}
    for at in range(start - start % _KEYS_PER_TAG, len(tries), _KEYS_PER_TAG):
        chunk = tries[at : at + _KEYS_PER_TAG]
        tags[f"tries.{at // _KEYS_PER_TAG}"] = ",".join(key or "-" for key in chunk)
    return prefixed(tags) | _mlflow_tags(best.origin, name)


def candidate_runs(record: SearchRecord, start: int = 0) -> Iterator[Run]:
    """Describe a batch's candidates. `start` is how many the search had before it."""
    for index, candidate in enumerate(record.candidates):
        own = {"kind": "candidate", "search": record.key, "index": start + index}
        own |= {"key": candidate.key, "family": candidate.family}
        own |= {} if record.origin.source else {"winner": str(index == record.winner).lower()}
        own |= {"error": candidate.error} if candidate.error else {}
        own |= {"stopped": candidate.stopped} if candidate.stopped else {}
        metrics = {
            "cv_score": candidate.scores.get(record.metric),
            "cv_std": candidate.std,
            "train_score": candidate.train_score,
            "fit_time": candidate.fit_time,
            "threshold": candidate.threshold,
            **{f"cv_{name}": score for name, score in candidate.scores.items()},
        }
        tags = prefixed(own) | _mlflow_tags(record.origin, candidate.name)
        params = _params({"family": candidate.family, **candidate.params})
        yield Run(record.origin.time, tags, params, numbers(metrics))


def look_run(files: Files) -> Run:
    record = files.look.record
    tags = _tags(
        record,
        "look",
        f"look at {record.name}",
        search=record.search,
        candidate=record.name,
        reason=record.reason,
        n_rows=len(files.position),
        threshold_of=record.threshold_of,
    )
    if record.scoring:
        scoring = record.scoring.model_dump_json()
        tags |= prefixed({"scored_model": record.tried, "scoring": scoring})
    return Run(record.origin.time, tags, artifacts={"ledger": files.folder})


def note_run(key: str, origin: Origin, title: str, **facts: Any) -> Run:
    return Run(
        origin.time, _origin_tags(origin, title, kind="note", format=FORMAT, key=key, **facts)
    )


def numbers(values: dict[str, Any]) -> dict[str, float]:
    """Return the values that MLflow can hold as metrics."""
    return {
        _key(name): float(value)
        for name, value in values.items()
        if isinstance(value, int | float) and not isinstance(value, bool)
    }


def _tags(record: Record, kind: str, name: str, **more: Any) -> dict[str, str]:
    shared = record.model_dump(include={"format", "key", "target", "table", "rows"})
    return _origin_tags(record.origin, name, kind=kind, **shared, **more)


def _origin_tags(origin: Origin, name: str, **more: Any) -> dict[str, str]:
    tags = prefixed({**origin.model_dump(exclude={"time"}), **more}) | _mlflow_tags(origin, name)
    source = {"mlflow.source.name": origin.source[:240]} if origin.source else {}
    return {**tags, **source, "mlflow.source.git.commit": origin.commit}


def _mlflow_tags(origin: Origin, name: str) -> dict[str, str]:
    return {"mlflow.runName": name[:240], "mlflow.user": origin.user[:240]}


def prefixed(tags: dict[str, Any]) -> dict[str, str]:
    return {PREFIX + name: str(value)[:4900] for name, value in tags.items()}


def _params(values: dict[str, Any]) -> dict[str, str]:
    return {_key(name): str(value)[:_PARAMETER_LENGTH] for name, value in values.items()}


def _key(name: str) -> str:
    return re.sub(r"[^\w\-. ]", "_", name)[:240]
