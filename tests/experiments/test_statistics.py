import numpy as np
import scipy.stats

from jaxrl.experiments.statistics import iqm_interval, mean_interval


def test_the_interval_is_students():
    samples = np.array([480.0, 500, 455, 500, 491])
    expected = scipy.stats.ttest_1samp(samples, 0).confidence_interval(0.95)
    np.testing.assert_allclose(mean_interval(samples), [samples.mean(), *expected])


def test_intervals_as_text():
    assert str(mean_interval(np.array([500.0, 500.0]))) == "500.0 [500.0, 500.0]"
    assert str(mean_interval(np.array([0.25]))) == "0.250"


def test_the_interquartile_mean_and_its_interval_agree_with_scipy():
    samples = np.random.default_rng(0).exponential(size=40)
    reference = scipy.stats.bootstrap(
        [samples], lambda x: np.sort(x)[10:30].mean(), method="percentile", rng=1
    )
    expected = np.sort(samples)[10:30].mean(), *reference.confidence_interval
    np.testing.assert_allclose(iqm_interval(samples), expected, rtol=0.03)
