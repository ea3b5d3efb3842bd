import numpy as np
import pytest
from scipy import stats

import jaxrl
from benchmarks.coverage import SHAPES, coverage
from jaxrl import statistics
from jaxrl.experiments.analysis.statistics import iqm_interval, mean_interval

RNG = np.random.default_rng(0)


def test_the_mean_interval_is_students():
    samples = RNG.normal(size=8)
    expected = stats.ttest_1samp(samples, 0).confidence_interval()
    np.testing.assert_allclose(mean_interval(samples), [samples.mean(), *expected])


def test_intervals_as_text():
    assert str(mean_interval(np.array([500.0, 500.0]))) == "500.0 [500.0, 500.0]"
    assert str(mean_interval(np.array([0.25]))) == "0.250"
    assert str(iqm_interval([0.25])) == "0.250"


@pytest.mark.parametrize("shape", [(1,), (3,), (7,), (8,), (10, 3), (5, 7)])
def test_the_iqm_is_scipys_trimmed_mean(shape):
    scores = RNG.exponential(size=shape)
    assert iqm_interval(scores).mean == pytest.approx(stats.trim_mean(scores.ravel(), 0.25))


def test_the_iqm_interval_is_scipys_stratified_bootstrap_widened():
    scores = np.random.default_rng(1).exponential(size=(12, 3)) + np.array([0, 1, 10])

    def pooled(*tasks, axis):
        return stats.trim_mean(np.concatenate(tasks, axis), 0.25, axis)

    narrow = stats.bootstrap(scores.T, pooled, method="percentile", rng=5).confidence_interval
    middle, *ends = iqm_interval(scores)
    widen = np.sqrt(36 / 33) * 2.0345 / 1.96
    np.testing.assert_allclose(np.subtract(ends, middle), widen * np.subtract(narrow, middle), 0.08)


def test_seeds_are_resampled_within_their_task_and_tasks_weigh_alike():
    assert iqm_interval({"a": [0] * 2, "b": [1] * 30}) == pytest.approx((0.5, 0.5, 0.5))


def test_the_probability_of_improvement_is_mann_whitneys():
    x, y = RNG.integers(5, size=(6, 4)), RNG.integers(4, size=(9, 4))
    expected = stats.mannwhitneyu(x, y).statistic.mean() / 54
    assert statistics.probability_of_improvement(x, y).mean == pytest.approx(expected)
    named, shuffled = dict(enumerate(x.T)), dict(reversed(list(enumerate(y.T))))
    assert statistics.probability_of_improvement(named, shuffled).mean == pytest.approx(expected)


def test_a_profile_is_the_survival_function():
    scores, thresholds = RNG.integers(6, size=(10, 3)), np.arange(-1, 7)
    profile = statistics.performance_profile(scores, thresholds)
    np.testing.assert_allclose(profile.mean, stats.ecdf(scores.ravel()).sf.evaluate(thresholds))
    assert profile.low[0] == pytest.approx(stats.binomtest(30, 30).proportion_ci().low)


def test_three_wins_are_no_certainty():
    chance = statistics.probability_of_improvement([4, 5, 6], [1, 2, 3])
    assert chance.mean == 1 and chance.low < 0.5


def test_the_intervals_cover():
    for name, share in coverage(SHAPES["skewed"], seeds=8, tasks=2, trials=200).items():
        assert 0.9 <= share < 0.995, name


@pytest.mark.parametrize("scores", [[], [1, np.nan], np.zeros((2, 2, 2)), {}])
def test_bad_scores_are_refused(scores):
    with pytest.raises(jaxrl.UsageError, match="scores must be"):
        iqm_interval(scores)
