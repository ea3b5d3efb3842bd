"""Learning curves over seeds whose steps need not agree."""

from collections.abc import Sequence

import numpy as np

from jaxrl.experiments.run import Results

_MOST_POINTS = 400


def curves(runs: Sequence[Results], metric: str, smooth: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Steps `[points]`, and `metric` of each healthy seed at those steps, `[points, seeds]`.

    A seed is interpolated between the rows in which it has a value, after a centred mean over
    `smooth` of them. The steps span only what all seeds cover, so nothing is extrapolated.
    """
    series = []
    for run in runs:
        metrics = run.metrics
        for seed in np.flatnonzero(run.healthy) if metric in metrics else ():
            steps = metrics["steps_taken"][seed] if "steps_taken" in metrics else metrics["step"]
            known = ~np.isnan(metrics[metric][seed])
            if known.any():
                series.append((steps[known], _smoothed(metrics[metric][seed][known], smooth)))
    if not series:
        return np.empty(0), np.empty((0, 0))
    grid = np.unique(np.concatenate([steps for steps, _ in series]))
    first, last = max(steps[0] for steps, _ in series), min(steps[-1] for steps, _ in series)
    # Monte Carlo seeds that were evaluated once each have no step in common.
    grid = grid[(grid >= min(first, last)) & (grid <= last)]
    grid = np.unique(grid[np.linspace(0, len(grid) - 1, _MOST_POINTS).round().astype(int)])
    return grid, np.stack([np.interp(grid, *one) for one in series], -1)


def _smoothed(values: np.ndarray, window: int) -> np.ndarray:
    """The window narrows towards the ends, so that it stays centred."""
    at = np.arange(len(values))
    reach = np.minimum(window // 2, np.minimum(at, at[::-1]))
    sums = np.concatenate([[0], np.cumsum(values, dtype=np.float64)])
    return (sums[at + reach + 1] - sums[at - reach]) / (2 * reach + 1)
