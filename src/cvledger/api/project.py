"""A project from Python: the same rows, folds, pool and budget as the pipeline's."""

import os
import re
import sys
import threading
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from cvledger.api import judging, scoring
from cvledger.api.refitting import Source, rebuilt, spec_of
from cvledger.api.session import ProjectRows, Session
from cvledger.api.tries import Try, html_table
from cvledger.config.schema import CVConfig
from cvledger.config.strategy import AS_ONE_GRID
from cvledger.core import layout
from cvledger.core.console import counted, say
from cvledger.core.errors import UserError
from cvledger.core.files import write_text
from cvledger.data.table import table_digest
from cvledger.ledger.mlflow.writing import publish
from cvledger.ledger.notes import add_note
from cvledger.ledger.origin import now
from cvledger.ledger.pool import Pool, PoolTry
from cvledger.ledger.winners import find_try
from cvledger.project.looking import check_reason
from cvledger.project.rows import describe_split
from cvledger.project.settings import checked, settle
from cvledger.report.audit import EMPTY_AUDIT, audit_data

StrPath = str | os.PathLike[str]


class Project:
    """Opens the project at or above `folder`. Its settings and its file are read once.

    Every call that returns a score has entered it in the ledger first.
    """

    def __init__(self, folder: StrPath = ".") -> None:
        if not (start := Path(folder).expanduser()).is_dir():
            raise UserError(f"There is no folder {start}. Make a project with Project.create.")
        self.folder = layout.find_project(start)
        self._config = checked(settle(self.folder)[1], self.folder)
        sys.path += [path for path in layout.code_folders(self.folder) if path not in sys.path]
        self._opening = threading.Lock()
        self._opened: Session | None = None
        self._sources: dict[str, Source] = {}  # of the tries made here, by key
        self._best_engineered: Try | None = None

    @classmethod
    def create(
        cls, folder: StrPath, *, data: Any, target: str, metric: str | None = None, **options: Any
    ) -> Self:
        """Make a project from a frame or a file. `options` are those of `cvledger init`."""
        from cvledger.project.create import create

        data = data if isinstance(data, pd.DataFrame) else Path(data).expanduser().resolve()
        create(Path(folder).expanduser(), data, {"target": target, **options}, metric)
        return cls(folder)

    @property
    def _session(self) -> Session:
        with self._opening:
            if self._opened is None or self._opened.pid != os.getpid():
                rows = self._opened.rows if self._opened else ProjectRows(self.folder, self._config)
                self._opened = Session(self.folder, self._config, rows)
            return self._opened

    @property
    def X(self) -> pd.DataFrame:
        """The training rows' features, indexed by data.id or by their place in the file."""
        return self._session.rows.indexed.X.copy()

    @property
    def y(self) -> pd.Series:
        """The training rows' target, under its own name and in its own spelling."""
        return self._session.rows.train.labels.copy()

    @property
    def X_test(self) -> pd.DataFrame:
        """The test rows' features. Their labels stay sealed."""
        test = self._session.rows.test
        return test.X.set_axis(test.index).copy()

    @property
    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each fold's training and validation positions in `X`. It serves as `cv=`."""
        return [(fit.copy(), held.copy()) for fit, held in self._session.rows.tuning.folds.splits]

    @property
    def classes(self) -> np.ndarray:
        """The labels that an estimator sees as 0, 1, …. Of two, the last is the positive one."""
        return self._session.rows.train.schema.labels.to_numpy()

    @property
    def metric(self) -> str:
        return self._session.rows.tuning.metric.name

    def evaluate(self, estimator: Any, X: Any = None) -> Try:
        """Cross-validate an estimator, on the project's features or on a frame with their index."""
        return self._made(scoring.fit_and_enter(self._session, estimator, None, X, {}))

    def search(self, estimator: Any, grid: Any, X: Any = None, **settings: Any) -> Try:
        """Try a grid, and return its winner. `settings` are keys of the `search` section."""
        return self._made(scoring.fit_and_enter(self._session, estimator, grid, X, settings))

    def record(self, predictions: Any, name: str, *, folds: Any = None) -> Try:
        """Enter out-of-fold predictions that were made elsewhere, on `folds` or the project's."""
        return self._made(scoring.enter_outside(self._session, predictions, name, folds))

    def _made(self, made: scoring.Made) -> Try:
        best = made.evaluation.candidates[made.evaluation.winner]
        metric = made.evaluation.metric
        score = float(best.scores[metric])  # type: ignore[arg-type]
        tried = Try(best.key, best.name, score, self, made.tuning, made.sources.get(best.key))
        if not made.engineered:
            self._sources |= made.sources
        elif metric == self.metric and score > getattr(self._best_engineered, "score", -np.inf):
            self._best_engineered = tried  # Keeping every frame would fill the memory.
        return tried

    @property
    def leader(self) -> Try:
        """The best try of the pool, by anyone, that has not been discarded."""
        return self["best"]

    def __getitem__(self, key: str) -> Try:
        """Return any try of the pool, by its key or its name."""
        with self._session.ledger() as history:
            pool = self._session.pool(history)
        tried = _find(pool, key)
        if self._best_engineered and self._best_engineered.key == tried.key and not tried.repeat:
            return self._best_engineered
        score = pool.scores()[pool.members.index(tried)] if pool.is_ranked(tried.key) else np.nan
        name, source = tried.candidate.name, self._sources.get(tried.key)
        return Try(tried.key, name, float(score), self, self._session.rows.tuning, source)

    def leaderboard(self, corrected: int = 20) -> pd.DataFrame:
        """Return a row for each try, the best first. The first `corrected` get that score too."""
        with self._session.ledger() as history:
            return judging.leaderboard(self._session.pool(history), corrected)

    def audit(self, tried: Try | str = "best") -> dict[str, Any]:
        """Return the keys of `cvledger audit --json`, for the pool's leader or another try."""
        with self._session.ledger() as history:
            if not (pool := self._session.pool(history)).tries:
                return dict(EMPTY_AUDIT)
            return audit_data(judging.assess_try(self._session, history, _find(pool, tried)))

    def report(self, path: StrPath | None = None, tried: Try | str = "best") -> Path:
        """Write the report's page for the leader, by default to reports/report.html."""
        from cvledger.report.contents import gather
        from cvledger.report.page import as_html

        session = self._session
        file = self.folder / layout.REPORT if path is None else Path(path).expanduser()
        if file.is_dir():
            raise UserError(f"{file} is a folder. Give the page's name, such as report.html.")
        with session.ledger() as history:
            found = judging.assess_try(session, history, _find(session.pool(history), tried))
            split = describe_split(session.rows.split, session.rows.notes)
            write_text(file, as_html(gather(found, split, [])))
            if found.entry.tag("source"):  # The pipeline's searches keep their own reports.
                publish(history.store, found.entry, found.figures(), file)
        return file

    def test(
        self,
        reason: str,
        *,
        tried: Try | str | None = None,
        predictions: Any = None,
        X: Any = None,
        anyway: bool = False,
    ) -> dict[str, Any]:
        """Spend one look on the leader or on `tried`, and return its audit.

        A recorded try needs its `predictions` for `X_test`, and a try on an engineered frame
        needs that frame for the test rows as `X`. `anyway` goes on though the pool holds a
        clearly better try.
        """
        check_reason(reason)
        session = self._session
        with session.ledger() as history:
            pool = session.pool(history)
            if tried is None:
                tried = "best" if predictions is None else self._owner_of_predictions(pool)
            found = _find(pool, tried)
            source = None
            if predictions is None or self._can_fit(found):
                source = (tried if isinstance(tried, Try) else self[found.key])._source
                if source is None and found.to_rebuild.candidate.obstacle == scoring.RECORDED:
                    raise UserError(
                        f"{found.candidate.name} was recorded from outside. Pass its predictions "
                        "for project.X_test as `predictions`. No look was spent."
                    )
                source = source or self._sources.get(found.key) or rebuilt(found, session)
            given = {"predictions": predictions, "X": X, "anyway": anyway}
            looked = judging.look_at_try(session, history, found, source, reason, **given)
            if looked.entry.tag("source"):
                publish(history.store, looked.entry, looked.figures(), None)
        return audit_data(looked)

    def _can_fit(self, tried: PoolTry) -> bool:
        return tried.key in self._sources or tried.to_rebuild.candidate.obstacle is None

    def _owner_of_predictions(self, pool: Pool) -> str:
        """Return the try that given predictions must belong to. Nothing in them says whose."""
        outside = [t for t in pool.members if not (self._can_fit(t) or t.discarded)]
        if len(outside) > 1:
            some = ", ".join(f"{t.candidate.name} ({t.key})" for t in outside[-3:])
            raise UserError(
                f"These predictions could be those of {len(outside):,} tries, such as {some}. Say "
                "which with `tried=`. No look was spent."
            )
        return outside[0].key if outside else "best"

    def discard(self, tried: Try | str, reason: str) -> None:
        """Keep a try, or all tries of the search with this key, from leading. They stay counted."""
        check_reason(reason)
        session = self._session
        with session.ledger() as history:
            search = history.search(tried) if isinstance(tried, str) else None
            key = search.entry.key if search else _find(session.pool(history), tried).key
            origin = session.origin.model_copy(update={"time": now()})
            experiment, title = self._config.tracking.experiment, f"discard {key}"
            add_note(history.store, experiment, origin, "discard", title, of=key, reason=reason)
            history.refresh("note")

    def promote(self, tried: Try | str = "best") -> list[str]:
        """Make a try the pipeline's winner, for the next `dvc repro`. Return the changed files."""
        from cvledger.project.promote import write_family

        with self._session.ledger() as history:
            found = _find(self._session.pool(history), tried)
        if found.discarded:
            raise UserError(f"{found.candidate.name} has been discarded: {found.discarded}")
        found = found.to_rebuild
        spec = spec_of(found, self._session)
        assert found.record is not None
        name = re.sub(r"^(?=\d)|[^\w-]", "_", found.candidate.family, flags=re.ASCII)
        settings = found.record.config
        search = {"seed": settings["search"]["seed"], "sample": None, "select": "best"}
        if (size := settings["search"].get("stopping_size")) != self._config.search.stopping_size:
            search["stopping_size"] = size
        search |= {k: v for k, v in AS_ONE_GRID.items() if getattr(self._config.search, k) != v}
        changed = write_family(self.folder, name, spec, search, CVConfig(**settings["cv"]))
        if found.record.data != table_digest(self._session.rows.train):
            say("The rows or features have changed since that try, so its rerun may be a new one.")
        return changed

    def _facts(self) -> dict[str, str]:
        rows = self._session.rows
        sizes = counted(len(rows.train), "training row"), counted(len(rows.test), "test row")
        return {
            "Project": self.folder.name,
            "Target": f"{rows.train.schema.target} ({rows.train.schema.task})",
            "Rows": " and ".join(sizes),
            "Folds": rows.tuning.folds.description,
            "Metric": self.metric,
        }

    def __repr__(self) -> str:
        return f"<Project {self.folder.name}: predicting {self._config.data.target}>"

    def _repr_html_(self) -> str:
        with self._session.ledger() as history:
            pool = self._session.pool(history)
            used = counted(len(pool.tries), "try", "tries"), counted(len(history.looks), "look")
        leading = {"Leader": leader.candidate.name} if (leader := pool.leader()) else {}
        return html_table(self._facts() | {"Ledger": " and ".join(used)} | leading)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """Another process opens the project anew, and its calls make a search of their own."""
        return type(self), (self.folder,)


def _find(pool: Pool, tried: Try | str) -> PoolTry:
    if tried != "best":
        return find_try(pool, tried.key if isinstance(tried, Try) else str(tried))
    if leader := pool.leader():
        return leader
    raise UserError("No try can lead this pool yet. Evaluate an estimator, or run `dvc repro`.")
