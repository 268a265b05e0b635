"""Searches, candidates and looks as MLflow runs.

A search's tags hold all that counting needs, so the audit never reads a candidate's run, and a
search whose files are lost is still counted.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cvledger.config.documents import dotted, leaves
from cvledger.ledger.records import Files, Record, SearchRecord

PREFIX = "cvledger."
_KEYS_PER_TAG = 280  # Some servers cut a tag at 5,000 characters.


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

    @property
    def tries(self) -> list[str]:
        count = -(-int(self.tag("candidates")) // _KEYS_PER_TAG)
        keys = ",".join(self.tag(f"tries.{number}") for number in range(count))
        return [key.strip("-") for key in keys.split(",")]


def search_run(files: Files, model: Path | None) -> Run:
    record = files.search
    tries = [key or "-" for key in record.tries]
    chunks = (tries[at : at + _KEYS_PER_TAG] for at in range(0, len(tries), _KEYS_PER_TAG))
    name = f"{record.best.name}, best of {len(tries)}"
    if record.origin.dvc_experiment:
        name += f" ({record.origin.dvc_experiment})"
    tags = _tags(
        record,
        "search",
        name,
        metric=record.metric,
        winner=record.best.name,
        candidates=len(tries),
        rules=record.rules,
        n_rows=len(files.position),
        versions=json.dumps(record.versions),
        **{f"tries.{number}": ",".join(chunk) for number, chunk in enumerate(chunks)},
    )
    settings = {key: value for key, value in record.config.items() if key != "model"}
    settings["data"] = {**settings["data"], "columns": None, "source": None}
    params = {dotted(address): value for address, value in leaves(settings) if value is not None}
    params |= {"model": ", ".join(record.config["model"]), "family": record.best.family}
    metrics = {
        "cv_best": record.cv_best,
        "baseline": record.baseline,
        "candidates": len(tries),
        "failed": record.failed,
    }
    artifacts = {"ledger": files.folder, **({"model": model} if model else {})}
    return Run(
        record.origin.time, tags, _params(record.best.params | params), numbers(metrics), artifacts
    )


def candidate_runs(record: SearchRecord) -> Iterator[Run]:
    for index, candidate in enumerate(record.candidates):
        own = {"kind": "candidate", "search": record.key, "index": index, "key": candidate.key}
        own |= {"family": candidate.family, "winner": str(index == record.winner).lower()}
        own |= {"error": candidate.error} if candidate.error else {}
        metrics = {
            "cv_score": candidate.scores.get(record.metric),
            "cv_std": candidate.std,
            "train_score": candidate.train_score,
            "fit_time": candidate.fit_time,
            "threshold": candidate.threshold,
            **{f"cv_{name}": score for name, score in candidate.scores.items()},
        }
        tags = prefixed(own) | _mlflow_tags(record, candidate.name)
        params = _params({"family": candidate.family, **candidate.params})
        yield Run(record.origin.time, tags, params, numbers(metrics))


def look_run(files: Files) -> Run:
    record = files.look
    tags = _tags(
        record,
        "look",
        f"look at {record.name}",
        search=record.search,
        candidate=record.name,
        reason=record.reason,
        n_rows=len(files.position),
    )
    return Run(record.origin.time, tags, artifacts={"ledger": files.folder})


def numbers(values: dict[str, Any]) -> dict[str, float]:
    """Return the values that MLflow can hold as metrics."""
    return {
        _key(name): float(value)
        for name, value in values.items()
        if isinstance(value, int | float) and not isinstance(value, bool)
    }


def _tags(record: Record, kind: str, name: str, **more: Any) -> dict[str, str]:
    shared = record.model_dump(include={"format", "key", "target", "table", "rows", "model"})
    origin = record.origin.model_dump(exclude={"time"})
    tags = prefixed({"kind": kind, **shared, **origin, **more})
    return {**tags, **_mlflow_tags(record, name), "mlflow.source.git.commit": record.origin.commit}


def _mlflow_tags(record: Record, name: str) -> dict[str, str]:
    return {"mlflow.runName": name[:240], "mlflow.user": record.origin.user[:240]}


def prefixed(tags: dict[str, Any]) -> dict[str, str]:
    return {PREFIX + name: str(value)[:4900] for name, value in tags.items()}


def _params(values: dict[str, Any]) -> dict[str, str]:
    return {_key(name): str(value)[:500] for name, value in values.items()}


def _key(name: str) -> str:
    return re.sub(r"[^\w\-. ]", "_", name)[:240]
