"""Statistics over seeds."""

import math
from typing import NamedTuple

import numpy as np


class Interval(NamedTuple):
    """An estimate and its confidence interval, whose ends are NaN for a single sample."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        digits = 1 if abs(self.mean) >= 10 else 3
        if math.isnan(self.low):
            return f"{self.mean:.{digits}f}"
        return f"{self.mean:.{digits}f} [{self.low:.{digits}f}, {self.high:.{digits}f}]"


def mean_interval(samples: np.ndarray, confidence: float = 0.95) -> Interval:
    """The mean of `samples` `[n]` with Student's t interval."""
    from scipy.special import stdtrit  # Slow to import, and needed only at the end of a run.

    samples = np.asarray(samples, np.float64)
    count, mean = len(samples), float(samples.mean())
    if count < 2:
        return Interval(mean, math.nan, math.nan)
    half = float(stdtrit(count - 1, (1 + confidence) / 2) * samples.std(ddof=1) / math.sqrt(count))
    return Interval(mean, mean - half, mean + half)


def iqm_interval(samples: np.ndarray, confidence: float = 0.95) -> Interval:
    """The mean of the middle half of `samples` `[n]`, with a percentile bootstrap interval."""
    from scipy.stats import trim_mean

    samples = np.asarray(samples, np.float64)
    middle = float(trim_mean(samples, 0.25))
    if len(samples) < 2:
        return Interval(middle, math.nan, math.nan)
    resampled = np.random.default_rng(0).choice(samples, (10_000, len(samples)))
    ends = np.quantile(
        trim_mean(resampled, 0.25, axis=1), [(1 - confidence) / 2, (1 + confidence) / 2]
    )
    return Interval(middle, *ends.tolist())
