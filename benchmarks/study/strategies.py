"""Ways to tune, each a function of a `Tuning` that records what is tried."""

from dataclasses import replace

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from benchmarks.study.gaussian import output, subsets
from benchmarks.study.tasks import COLUMNS
from benchmarks.study.trial import subset
from cvledger.core.predictions import OutOfFold
from cvledger.inference.correction import pool_scores

EACH = np.eye(COLUMNS)


class Tuning:
    """Cross-validates candidates on a task, and keeps the pool.

    The winner is the best try since the rows or the folds last changed.
    """

    def __init__(self, random, task, metric, rule=None):
        self.random, self.task, self.metric, self.rule = random, task, metric, rule
        self.blocks, self.candidates, self.scores = [], [], []
        self.split()

    def split(self, index=None, *, folds=5):
        """Draw new folds of the rows in `index`, and validate on the first `folds` of the five."""
        rows = self.task.rows
        self.index = np.arange(len(rows.y)) if index is None else np.sort(index)
        order = self.random.permutation(self.index)
        if rows.time is not None:
            parts = np.array_split(self.index, 6)
            splits = [(np.concatenate(parts[:k]), parts[k]) for k in range(1, 6)]
        else:
            if rows.n_classes:
                order = order[np.argsort(rows.y[order], kind="stable")]
            fold = (np.arange(len(order)) if rows.unit is None else rows.unit[order]) % 5
            splits = [(order[fold != k], order[fold == k]) for k in range(5)]
        self._folds = [(self.task.fit(train), held) for train, held in splits[:folds]]
        self.first = len(self.scores)

    def predict(self, candidates, folds=5):
        fits = self._folds[:folds]
        values = np.hstack([predict(candidates, self.task.X[held]) for predict, held in fits])
        fold = np.arange(len(fits)).repeat([len(held) for _, held in fits])
        if self.task.rows.n_classes and not self.rule:
            values = output(self.metric, values)
        return OutOfFold(np.concatenate([held for _, held in fits]), fold, values)

    def score(self, tries):
        return pool_scores(self.metric, self.task.rows, [tries], on=0, rule=self.rule)[0]

    def search(self, candidates, *, folds=5, with_previous=False):
        """Add a block to the pool, and return its scores."""
        self.blocks.append(replace(self.predict(candidates, folds), with_previous=with_previous))
        self.candidates.extend(candidates)
        self.scores.extend(scores := self.score(self.blocks[-1]))
        return scores

    @property
    def winner(self):
        return self.first + int(np.argmax(self.scores[self.first :]))

    def pool(self):
        """Return today's rows, and the pool cut down to them."""
        place = np.full(len(self.task.rows.y), -1)
        place[self.index] = np.arange(len(self.index))
        return subset(self.task.rows, self.index), [
            replace(b, row=place[b.row[kept]], fold=b.fold[kept], values=b.values[:, kept])
            for b in self.blocks
            for kept in [place[b.row] >= 0]
        ]

    def truth(self, number):
        """Refit a try's candidate on today's rows, and score it on the fresh ones."""
        task, candidate = self.task, self.candidates[number : number + 1]
        [values] = task.fit(self.index)(candidate, task.fresh_X)
        threshold = 0.5
        if self.rule:
            tries = self.predict(candidate)
            threshold = self.rule.choose(task.rows.y[tries.row], tries.values[0])
        shown = output(self.metric, values, threshold) if task.rows.n_classes else values
        return self.metric(task.fresh_y, shown)


def _random_subsets(tuning, count):
    return subsets(tuning.random, count, range(COLUMNS), width=COLUMNS)


def keep_if_better(tuning, steps=200, people=1):
    """Switch one column on or off, and keep the change if the score rises."""
    kept = [tuning.random.permutation(COLUMNS) < 5 for _ in range(people)]
    best, seen = [-np.inf] * people, set()
    for person, column in tuning.random.integers((people, COLUMNS), size=(steps, 2)):
        tried = kept[person] ^ (np.arange(COLUMNS) == column)
        if tried.tobytes() not in seen:
            seen.add(tried.tobytes())
            [score] = tuning.search([tried * 1.0])
            if score > best[person]:
                kept[person], best[person] = tried, score


def two_people(tuning):
    """Two take turns at random, and each builds on their own best."""
    keep_if_better(tuning, people=2)


def greedy(tuning):
    """Ten rounds, each of which adds the best of 20 columns."""
    kept = np.zeros(COLUMNS)
    for offered in np.split(EACH, 10):
        kept = kept + offered[tuning.search(kept + offered).argmax()]


def _window(points):
    """One parameter, which says where among the columns the emphasis lies."""
    return np.exp(-1600 * np.square(np.linspace(0, 1, COLUMNS) - np.clip(points, 0, 1)[:, None]))


def refinement(tuning):
    """Four grids of 11 points, each a third as wide and centred on the best of the last."""
    centre, reach = 0.5, 0.5
    for _ in range(4):
        points = np.linspace(centre - reach, centre + reach, 11)
        centre, reach = points[tuning.search(_window(points)).argmax()], reach / 3


def tpe(tuning, trials=80):
    """Optuna's default sampler, on six parameters that each place a window on some columns."""
    import optuna

    def objective(trial):
        points = np.array([trial.suggest_float(f"x{k}", 0, 1) for k in range(6)])
        emphasis = _window((np.arange(6) + points) / 6).sum(axis=0) ** 4
        return tuning.search([emphasis])[0]

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=int(tuning.random.integers(2**31)))
    optuna.create_study(direction="maximize", sampler=sampler).optimize(objective, trials)


def narrowed(tuning):
    """A grid of 100, then its best ten on new folds, then their best three on new folds again."""
    candidates = _random_subsets(tuning, 100)
    for size in (10, 3):
        candidates = candidates[np.argsort(-tuning.search(candidates))[:size]]
        tuning.split()
    tuning.search(candidates)


def unrelated(tuning, blocks=150, size=1):
    for _ in range(blocks):
        tuning.search(_random_subsets(tuning, size))


def unrelated_grids(tuning):
    unrelated(tuning, 15, 10)


def _trees(tuning):
    for depth, leaf in np.ndindex(4, 3):
        options = {"max_depth": depth + 2, "min_samples_leaf": 4**leaf, "max_features": 20}
        tuning.search([DecisionTreeRegressor(**options, random_state=0)])


def new_family(tuning):
    """Twelve trees, then unrelated linear fits, one at a time."""
    _trees(tuning)
    unrelated(tuning)


def fresh_start(tuning):
    """After 150 steps, ten models of another kind. The winner is the best of those ten."""
    keep_if_better(tuning, 150)
    tuning.first = len(tuning.scores)
    for emphasis in np.geomspace(0.003, 0.1, 10):
        tuning.search([emphasis * tuning.random.random(COLUMNS)])


def detour(tuning):
    """After 150 steps and 50 unrelated tries, the best of all is run on new folds."""
    keep_if_better(tuning, 150)
    unrelated(tuning, 50)
    best = tuning.candidates[tuning.winner]
    tuning.split()
    tuning.search([best])


def behind_a_leak(tuning):
    """Keep if better, in a pool that begins with 50 tries that know nearly every label."""
    tries, y = tuning.predict(_random_subsets(tuning, 50)), tuning.task.rows.y
    leaked = np.where(tuning.random.random(tries.values.shape) < 0.98, y[tries.row], tries.values)
    tuning.blocks.append(replace(tries, values=leaked.astype(tries.values.dtype)))
    tuning.candidates.extend([None] * 50)
    tuning.scores.extend(tuning.score(tuning.blocks[-1]))
    tuning.first = 50
    keep_if_better(tuning)


def nested_loops(tuning):
    """A fixed grid in its order, one try at a time: ever more columns, by ten penalties."""
    for columns in range(4, 44, 4):
        for emphasis in np.geomspace(0.01, 10, 10):
            tuning.search([emphasis * (np.arange(COLUMNS) < columns)])


def raced(tuning):
    """Of 100 candidates, the best 30 in the first fold go on, and the best ten in two folds."""
    candidates = _random_subsets(tuning, 100)
    for folds, size in ((1, 30), (2, 10)):
        order = np.argsort(-tuning.score(tuning.predict(candidates, folds)))
        tuning.search(candidates[order[size:]], folds=folds, with_previous=folds > 1)
        candidates = candidates[order[:size]]
    tuning.first = len(tuning.scores)
    tuning.search(candidates, with_previous=True)


def one_grid(tuning):
    unrelated(tuning, 1, 100)


def after_change(tuning, *, before, after=1.0, folds=5, strategy=one_grid, rerun_all=False):
    """Tune on the share `before` of the rows; then run the winner, or all, on the share `after`."""
    order = tuning.random.permutation(len(tuning.task.rows.y))
    tuning.split(order[: round(before * len(order))], folds=folds)
    strategy(tuning)
    again = list(tuning.candidates) if rerun_all else [tuning.candidates[tuning.winner]]
    tuning.split(order[: round(after * len(order))])
    tuning.search(again)


STEPWISE = {
    "keep if better": keep_if_better,
    "greedy selection": greedy,
    "grid refinement": refinement,
    "TPE": tpe,
    "two people": two_people,
    "narrowed, new folds": narrowed,
}
FIXED = {
    "unrelated tries": unrelated,
    "unrelated grids": unrelated_grids,
    "trees, then linear fits": new_family,
    "nested loops": nested_loops,
}
