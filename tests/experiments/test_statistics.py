import numpy as np
import scipy.stats

from jaxrl.experiments.statistics import mean_interval


def test_the_interval_is_students():
    samples = np.array([480.0, 500, 455, 500, 491])
    expected = scipy.stats.ttest_1samp(samples, 0).confidence_interval(0.95)
    np.testing.assert_allclose(mean_interval(samples), [samples.mean(), *expected])


def test_intervals_as_text():
    assert str(mean_interval(np.array([500.0, 500.0]))) == "500.0 [500.0, 500.0]"
    assert str(mean_interval(np.array([0.25]))) == "0.250"
