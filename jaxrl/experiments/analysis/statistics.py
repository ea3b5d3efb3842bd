"""Statistics over seeds and tasks (Agarwal et al. 2021).

`scores` are `[seeds]` for one task, `[seeds, tasks]`, or a dict of `[seeds]` by task, whose lengths
may differ. Every task has the same weight, so put their scores on one scale first.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxrl.errors import UsageError

Scores = ArrayLike | Mapping[Any, ArrayLike]

_RESAMPLES = 4000


class Interval(NamedTuple):
    """An estimate and its confidence interval, whose ends are NaN for a single seed."""

    mean: Any
    low: Any
    high: Any

    def __str__(self) -> str:
        if np.ndim(self.mean):
            return repr(self)
        if math.isnan(self.mean):
            return "–"
        digits = 1 if abs(self.mean) >= 10 else 3
        if math.isnan(self.low):
            return f"{self.mean:.{digits}f}"
        return f"{self.mean:.{digits}f} [{self.low:.{digits}f}, {self.high:.{digits}f}]"


def mean_interval(samples: ArrayLike, confidence: float = 0.95) -> Interval:
    """The mean over the last axis of `samples` `[..., seeds]`, with Student's t interval."""
    from scipy.special import stdtrit  # Slow to import, and needed only at the end of a run.

    samples = np.asarray(samples, np.float64)
    count, half = samples.shape[-1], math.nan
    mean = samples.mean(-1) if count else math.nan
    if count > 1:
        half = stdtrit(count - 1, (1 + confidence) / 2) * samples.std(-1, ddof=1) / math.sqrt(count)
    return _interval(mean, mean - half, mean + half)


def iqm_interval(scores: Scores, confidence: float = 0.95) -> Interval:
    """The interquartile mean: that of the middle half of all scores.

    `scores` are `[seeds]`, `[seeds, tasks]`, or a dict of `[seeds]` by task.
    """
    return bootstrap(iqm, _by_task(scores), confidence)


def probability_of_improvement(scores: Scores, other: Scores, confidence: float = 0.95) -> Interval:
    """The chance that a seed of `scores` beats one of `other` on a random task. Ties count half.

    Each is `[seeds]`, `[seeds, tasks]`, or a dict of `[seeds]` by task.
    """
    from scipy.stats import rankdata

    if isinstance(scores, Mapping) and isinstance(other, Mapping) and scores.keys() == other.keys():
        other = {task: other[task] for task in scores}
    elif isinstance(scores, Mapping) or isinstance(other, Mapping):
        raise UsageError("both methods must have scores for the same tasks")
    ours, theirs = _by_task(scores), _by_task(other)
    if len(ours) != len(theirs):
        raise UsageError(f"both methods need the same tasks, got {len(ours)} and {len(theirs)}")

    def wins(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        n, m = x.shape[-1], y.shape[-1]
        ranks = rankdata(np.concatenate([x, y], -1), axis=-1)[..., :n]
        return (ranks.sum(-1) - n * (n + 1) / 2) / (n * m)

    def chance(*both: np.ndarray) -> np.ndarray:
        return np.mean(list(map(wins, both[: len(ours)], both[len(ours) :])), 0)

    trials = sum(min(len(x), len(y)) for x, y in zip(ours, theirs, strict=True))
    return _as_chance(bootstrap(chance, ours + theirs, confidence), trials, confidence)


def performance_profile(
    scores: Scores, thresholds: ArrayLike, confidence: float = 0.95
) -> Interval:
    """The share of scores above each of the `thresholds` `[K]`, as an interval of arrays `[K]`."""
    tasks = _by_task(scores)

    def shares(*tasks: np.ndarray) -> np.ndarray:
        return np.mean([np.less.outer(thresholds, task).mean(-1) for task in tasks], 0)

    return _as_chance(bootstrap(shares, tasks, confidence), sum(map(len, tasks)), confidence)


def iqm(*tasks: np.ndarray) -> np.ndarray:
    """The interquartile mean over the last axis of all `tasks`, each `[..., seeds]`."""
    scores = np.concatenate(tasks, -1)
    weights = np.concatenate([np.full(t.shape[-1], 1 / (len(tasks) * t.shape[-1])) for t in tasks])
    order, cut = scores.argsort(-1), len(weights) // 4 / len(weights)
    kept = np.diff(np.clip(weights[order].cumsum(-1), cut, 1 - cut), prepend=cut)
    return (np.take_along_axis(scores, order, -1) * kept).sum(-1) / kept.sum(-1)


def bootstrap(
    statistic: Callable[..., np.ndarray], tasks: Sequence[np.ndarray], confidence: float = 0.95
) -> Interval:
    """`statistic(*tasks)`, which reduces their last axis, with seeds resampled task by task.

    With few seeds, the percentile interval is too narrow. It is widened by the factor by which
    Student's interval for a mean exceeds it: √(N/ν)·t_ν/z, for N scores and ν = N − tasks.
    """
    from scipy import stats

    estimate, counts = statistic(*tasks), [task.shape[-1] for task in tasks]
    if min(counts) < 2:
        return _interval(estimate, estimate * np.nan, estimate * np.nan)
    low, high = stats.bootstrap(
        tasks,
        lambda *tasks, axis: statistic(*tasks),
        n_resamples=_RESAMPLES,
        batch=500,
        vectorized=True,
        axis=-1,
        confidence_level=confidence,
        method="percentile",
        rng=0,
    ).confidence_interval
    freedom, level = sum(counts) - len(counts), (1 + confidence) / 2
    widen = math.sqrt(sum(counts) / freedom) * stats.t.ppf(level, freedom) / stats.norm.ppf(level)
    return _interval(
        estimate, estimate + widen * (low - estimate), estimate + widen * (high - estimate)
    )


def _as_chance(interval: Interval, trials: int, confidence: float) -> Interval:
    """Resampling sees no doubt when all trials agree, but so few can only show so much."""
    most = ((1 - confidence) / 2) ** (1 / trials)
    low, high = np.clip(interval.low, 0, most), np.clip(interval.high, 1 - most, 1)
    return _interval(interval.mean, low, high)


def _interval(*values: Any) -> Interval:
    return Interval(*(value if np.ndim(value) else float(value) for value in values))


def _by_task(scores: Scores) -> list[np.ndarray]:
    if isinstance(scores, Mapping):
        tasks = [np.asarray(task, np.float64) for task in scores.values()]
    else:
        tasks = list(np.atleast_2d(np.asarray(scores, np.float64).T))
    if not tasks or any(task.ndim != 1 or not task.size for task in tasks):
        raise UsageError("scores must be [seeds], [seeds, tasks], or a dict of [seeds] by task")
    if not all(np.isfinite(task).all() for task in tasks):
        raise UsageError(
            "scores must be finite; leave failed seeds out, by run.returns[run.healthy]"
        )
    return tasks
