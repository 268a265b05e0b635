"""A race against our own full grid, HalvingGridSearchCV and Optuna's Wilcoxon pruner."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.metrics import get_scorer
from sklearn.model_selection import HalvingGridSearchCV, ParameterGrid, StratifiedKFold

from benchmarks.speed.peers import warm_up
from benchmarks.speed.timing import Effort, Row, compare
from benchmarks.speed.workloads import credit
from cvledger.core.predictions import Rows
from cvledger.engine.candidates import Candidate, configure
from cvledger.engine.evaluator import Evaluator
from cvledger.metrics.metric import get_metric
from cvledger.strategies import grid, race
from cvledger.strategies.scoreboard import Scoreboard

# No number of rounds is tuned, so that no fit serves two candidates.
GRID = {
    "learning_rate": [0.01, 0.03, 0.1, 0.3, 1.0],
    "num_leaves": [2, 4, 16, 48],
    "min_child_samples": [5, 50],
    "colsample_bytree": [0.3, 1.0],
}
TARGETS = {5: 2.5, 10: 4}
POINTS = list(ParameterGrid(GRID))


@dataclass(frozen=True)
class Found:
    winner: int  # its place in `POINTS`
    fits: int
    scores: np.ndarray | None = None


def ours(strategy: Any, model: Any, X: np.ndarray, y: np.ndarray, cv: Any) -> Found:
    metric = get_metric("roc_auc", n_classes=2)
    splits = list(cv.split(X, y))
    evaluator = Evaluator(X, y, splits, [metric], n_classes=2, train_scores=False, n_jobs=2)
    board = Scoreboard(evaluator, metric, Rows(y, 2), most=len(POINTS))
    board.add([Candidate("boosting", model, point) for point in POINTS])
    strategy.run(board)
    result, _, stopped = board.finish()
    evaluator.close()
    scores = np.where([why is None for why in stopped], result.scores["roc_auc"], np.nan)
    return Found(int(np.nanargmax(scores)), result.fitted, scores)


def halving(model: Any, X: np.ndarray, y: np.ndarray, cv: Any) -> Found:
    options = {"scoring": "roc_auc", "refit": False, "return_train_score": False}
    search = HalvingGridSearchCV(model, GRID, cv=cv, n_jobs=2, random_state=0, **options).fit(X, y)
    return Found(POINTS.index(search.best_params_), sum(search.n_candidates_) * cv.n_splits)


def wilcoxon(model: Any, X: np.ndarray, y: np.ndarray, cv: Any) -> Found:
    """The pruner at its defaults, on two threads, over the grid in random order."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    splits, order = list(cv.split(X, y)), np.random.default_rng(0).permutation(len(POINTS))

    def objective(trial: Any) -> float:
        scores = []
        for fold, (fit, held) in enumerate(splits):
            fitted = configure(model, POINTS[order[trial.number]]).fit(X[fit], y[fit])
            scores.append(get_scorer("roc_auc")(fitted, X[held], y[held]))
            trial.report(scores[-1], fold)
            if fold + 1 < len(splits) and trial.should_prune():
                raise optuna.TrialPruned
        return float(np.mean(scores))

    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.WilcoxonPruner())
    study.optimize(objective, n_trials=len(POINTS), n_jobs=2)
    fits = sum(len(trial.intermediate_values) for trial in study.trials)
    return Found(int(order[study.best_trial.number]), fits)


def racing(effort: Effort) -> Iterator[Row]:
    """Each search runs once. Its winner is judged by the full grid's score for it."""
    if not (find_spec("lightgbm") and find_spec("optuna")):
        yield Row("A race", "skipped: it needs LightGBM and Optuna")
        return
    from lightgbm import LGBMClassifier

    work = credit("", "passthrough", {})
    X, y = work.estimator[0].fit_transform(work.X), np.unique(work.y, return_inverse=True)[1]
    model = LGBMClassifier(n_estimators=50, n_jobs=1, random_state=0, verbose=-1)
    searches = {"our full grid": partial(ours, grid), "race": partial(ours, race)}
    if not effort.quick:
        searches |= {"HalvingGridSearchCV": halving, "Optuna's Wilcoxon pruner": wilcoxon}
        warm_up()
    for folds, target in TARGETS.items():
        cv = StratifiedKFold(folds, shuffle=True, random_state=0)
        timed = compare({name: partial(one, model, X, y, cv) for name, one in searches.items()}, 1)
        raced, scores = timed.pop("race"), timed["our full grid"].result.scores
        for name, peer in timed.items():
            detail = "; ".join(
                f"{who} {one.wall:.3g} s (CPU {one.cpu:.3g} s), {one.result.fits} fits, winner "
                f"{scores.max() - scores[one.result.winner]:.4f} below the best ROC AUC"
                for who, one in ((name, peer), ("race", raced))
            )
            title = f"A race of {len(POINTS)} LightGBM candidates, {folds} folds"
            yield Row(title, detail, peer.wall / raced.wall, target if "our" in name else None)
