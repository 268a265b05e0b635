"""The study on a few draws, with room for their noise."""

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.study import looks, options, paired, pools, problems, real
from benchmarks.study.__main__ import main, table
from benchmarks.study.gaussian import Sample, subsets
from benchmarks.study.studies import STUDIES
from cvledger.metrics.metric import get_metric


def each(results, figure):
    return np.array([figures[figure] for figures in results.values()])


def test_the_known_truth_is_the_score_on_fresh_rows():
    random, metric = np.random.default_rng(0), get_metric("roc_auc", n_classes=2)
    sample, candidates = Sample.draw(random, 20_000, options.SIGNAL), subsets(random, 3)
    measured = sample.tries(metric, candidates)
    expected = metric.many(sample.rows.y[measured.row], measured.values)
    assert sample.truth(metric, candidates) == pytest.approx(expected, abs=0.01)


def test_independent_candidates():
    figures = pools.beta(40)["100 rows"]
    assert figures["uncorrected bias"] > 0.025
    assert abs(figures["bias"]) < 0.012 + 2 * figures["error of the bias"]
    assert figures["coverage"] >= 0.9


def test_a_team_on_noise_needs_the_whole_pool():
    results = pools.team(10)
    assert results["guesses, within its own search"]["bias"] > 0.04
    for case in ("guesses, over the pool", "guesses, with a leaky try"):
        assert results[case]["uncorrected bias"] > 0.08
        assert abs(results[case]["bias"]) < 0.02


def test_every_rank_is_covered():
    assert each(pools.ranks(10), "coverage").min() >= 0.9


def test_the_threshold_is_corrected():
    results = options.threshold(6)
    assert each(results, "uncorrected bias").mean() > 0.06
    assert abs(each(results, "bias").mean()) < 0.03


def test_every_kind_of_folds_is_covered():
    assert each(options.folds(10), "coverage").mean() >= 0.9


def test_the_test_interval_needs_the_count_of_looks():
    results = looks.looks(8)
    assert each(results, "best of 40").mean() >= 0.9
    assert each(results, "best of 40, counted as 1").mean() < 0.7


def test_paired_comparisons_rarely_err():
    assert each(paired.ties(8), "false alarms").mean() <= 0.07
    results = paired.against(8)
    assert each(results, "coverage").mean() >= 0.93
    assert results["better columns"]["says better"] > 0.2


def test_real_searches_are_covered_and_planted_gaps_are_found():
    results = real.tables(6)
    assert each(results, "coverage").mean() >= 0.9
    assert each(results, "false gaps, small test").mean() <= 0.15
    assert each(results, "gaps found, small test").mean() >= 0.7


@pytest.mark.slow
def test_imdb_beside_nested_cross_validation(reference_data):
    figures = real.imdb(10)["IMDB"]
    assert abs(figures["bias"]) < 0.02
    assert figures["coverage"] >= 0.8
    assert figures["width"] <= 0.115
    assert figures["cost / search"] < 1 < figures["nested cost / search"]


def test_the_command_skips_a_study_without_its_data(monkeypatch, tmp_path):
    monkeypatch.setattr(problems, "IMDB", tmp_path / "absent.csv.gz")
    printed = CliRunner().invoke(main, ["imdb", "beta", "--draws", "2"]).output
    assert "Skipped" in printed
    assert "| 100 rows |" in printed


def test_a_missed_target_is_marked():
    printed = table(STUDIES["beta"], {"near": {"bias": -0.011}, "far": {"bias": -0.013}})
    assert printed.splitlines()[-2:] == ["| near | -0.011 |", "| far | -0.013 (missed) |"]
