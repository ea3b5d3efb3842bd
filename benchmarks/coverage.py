"""How often the 95% intervals hold the true value, on simulated scores."""

import numpy as np
from scipy import stats

from jaxrl import statistics

TRIALS = 400
SHAPES = {"normal": stats.norm(), "skewed": stats.lognorm(0.7)}
SIZES = [(3, 1), (8, 1), (32, 1), (3, 10), (8, 5)]
NAMES = ["Mean", "IQM", "Improvement", "Profile"]


def coverage(shape, seeds, tasks, trials=TRIALS):
    """The share of `trials` in which each kind of interval holds its true value."""
    rng, offsets = np.random.default_rng(0), np.arange(tasks) * 0.2

    def draw(count, gain=0.0):
        return shape.rvs((count, tasks), random_state=rng) + offsets + gain

    many = draw(400_000)
    truths = [
        many.mean(),
        stats.trim_mean(many.ravel(), 0.25),
        (draw(400_000, 0.5) > many).mean(),
        (many > 1).mean(),
    ]
    held = []
    for _ in range(trials):
        scores = draw(seeds)
        intervals = [
            statistics.mean_interval(scores.mean(1)),
            statistics.iqm_interval(scores),
            statistics.probability_of_improvement(draw(seeds, 0.5), scores),
            statistics.performance_profile(scores, 1.0),
        ]
        held.append([low <= x <= high for x, (_, low, high) in zip(truths, intervals, strict=True)])
    return dict(zip(NAMES, np.mean(held, 0), strict=True))


def main():
    print(f"| Seeds × tasks | {' | '.join(NAMES)} |\n|---{'|---' * len(NAMES)}|")
    for seeds, tasks in SIZES:
        found = [coverage(shape, seeds, tasks) for shape in SHAPES.values()]
        cells = (", ".join(f"{one[name]:.0%}" for one in found) for name in NAMES)
        print(f"| {seeds} × {tasks} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
