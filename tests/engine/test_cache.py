import errno
import importlib
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from engine.own import Scale
from engine.plain import along, assert_equal, calls, search, table
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline

from cvledger import SearchCV
from cvledger.engine.cache import FitCache
from cvledger.engine.job import FitResult


@pytest.fixture
def cache(tmp_path):
    return FitCache(tmp_path / "fits", gb=0.1)


@pytest.fixture
def run(cache):
    def run(values=(1, 2), *arguments, **options):
        return search(LogisticRegression(), along("C", values), *arguments, cache=cache, **options)

    return run


def test_a_widened_grid_fits_only_what_is_new(run):
    run([1, 2])
    with calls(LogisticRegression) as seen:
        wider = run([3, 2, 1])
    assert [model.C for model in seen] == [3] * 3
    assert (wider.fitted, wider.reused) == (3, 6)
    fresh = search(LogisticRegression(), along("C", [3, 2, 1]))
    np.testing.assert_equal(wider.predictions.outputs, fresh.predictions.outputs)
    for part in ("fold_scores", "train_scores"):
        np.testing.assert_equal(getattr(wider, part), getattr(fresh, part))


def test_another_metric_needs_no_fit(run):
    run()
    found = run(metrics=["neg_log_loss"])
    fresh = search(LogisticRegression(), along("C", [1, 2]), metrics=["neg_log_loss"])
    assert found.fitted == 0
    np.testing.assert_equal(found.train_scores, fresh.train_scores)


def test_a_search_cut_short_resumes(run):
    def interrupt(done, total):
        if done == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(range(1, 6), progress=interrupt)
    assert run(range(1, 6)).fitted == 15 - 7


def test_nothing_is_reused_after_any_change(run, monkeypatch):
    X, y = table(rows=12_000)
    other_X, other_y = X.copy(), y.copy()
    other_X[11_000, 0] += 1e-9
    other_y[11_000] ^= 1
    assert run([1], X, y).reused == 0
    assert run([1], X.copy(), y.copy()).reused == 3
    assert run([1], other_X, y).reused == 0
    assert run([1], X, other_y).reused == 0
    assert run([1.0], X, y).reused == 0
    assert run([1], X, y, weight=np.full(len(y), 2.0)).reused == 0
    assert run([1], X, y, cv=KFold(3, shuffle=True, random_state=0)).reused == 0
    monkeypatch.setattr(sklearn, "__version__", "99")
    assert run([1], X, y).reused == 0


def test_editing_the_users_code_or_what_it_imports_refits(cache, tmp_path, monkeypatch):
    source = """
from sklearn.base import BaseEstimator, TransformerMixin
class Shift(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self
    def transform(self, X):
        import amounts
        return X + amounts.SHIFT
"""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def reused(steps, amounts):
        for name, text in [("amounts", amounts), ("shifting", steps)]:
            (tmp_path / f"{name}.py").write_text(text)
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        step = importlib.import_module("shifting").Shift()
        result = search(Pipeline([("a", step), ("b", LogisticRegression())]), [{}], cache=cache)
        assert result.errors == [None]
        return result.reused

    assert reused(source, "SHIFT = 1") == 0
    assert reused(source, "SHIFT = 1") == 3
    assert reused(source, "SHIFT = 2") == 0
    assert reused(source.replace("X +", "X *"), "SHIFT = 2") == 0


def test_failures_are_tried_again_and_warnings_are_remembered(cache):
    points = [{"C": -1}, {"max_iter": 1}]
    first, second = (search(LogisticRegression(), points, cache=cache) for _ in range(2))
    assert (second.reused, second.errors, second.warnings) == (3, first.errors, first.warnings)
    assert first.warnings


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:-1], lambda old: old[:-1] + bytes([old[-1] ^ 1])]
)
def test_a_damaged_entry_is_fitted_again(run, cache, damage):
    first = run()
    entry = min(cache.folder.iterdir())
    entry.write_bytes(damage(entry.read_bytes()))
    second = run()
    assert second.fitted == 1
    assert second.warnings == {"A cache entry was damaged, so it was fitted again.": 1}
    np.testing.assert_equal(second.predictions.outputs, first.predictions.outputs)
    assert run().fitted == 0


def test_a_full_disk_loses_no_result_and_leaves_no_half_entry(run, cache, monkeypatch):
    write = Path.write_bytes

    def half(path, content):
        write(path, content[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", half)
        result = run()
    [(message, count)] = result.warnings.items()
    assert "No space left" in message
    assert (count, result.errors, list(cache.folder.iterdir())) == (6, [None, None], [])
    assert run().fitted == 6


def test_it_stays_within_its_limit_and_keeps_what_is_in_use(tmp_path):
    cache = FitCache(tmp_path, gb=10 * 4096 / 1e9)
    (tmp_path / "notes.txt").write_text("not an entry")
    keys = [f"{number:032x}" for number in range(30)]
    for age, key in enumerate(keys):
        cache.put(key, FitResult(outputs={"label": np.zeros(100)}))
        os.utime(tmp_path / f"{key}.fit", (age, age))
        assert cache.get(keys[0])
        assert len(list(tmp_path.glob("*.fit"))) <= 10
    assert cache.get(keys[1]) is None
    assert cache.get(keys[-1])
    assert (tmp_path / "notes.txt").exists()


def test_searchcv_reuses_only_what_would_come_out_the_same(tmp_path):
    X, y = table()

    def fitted(model, grid, **options):
        return SearchCV(model, grid, cv=2, cache=tmp_path, **options).fit(pd.DataFrame(X), y)

    model, grid = Pipeline([("a", Scale()), ("b", LogisticRegression())]), {"b__C": [1, 2]}
    first, second = fitted(model, grid), fitted(model, grid)
    assert (first.n_reused_, second.n_reused_) == (0, 4)
    assert_equal(second, first)
    assert second.corrected_score_ == first.corrected_score_
    assert fitted(model, grid, scoring="f1").n_reused_ == 0
    assert fitted(model, grid, return_train_score=True).n_reused_ == 0
    unseeded = [fitted(RandomForestClassifier(2), {"max_depth": [1]}) for _ in range(2)]
    assert unseeded[1].n_reused_ == 0
