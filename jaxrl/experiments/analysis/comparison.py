"""`compare`."""

import dataclasses
from typing import Any

import numpy as np

from jaxrl.experiments.analysis.grouping import Ranges, final_returns, grouped, normalized
from jaxrl.experiments.analysis.statistics import (
    Interval,
    iqm_interval,
    mean_interval,
    probability_of_improvement,
)
from jaxrl.text import aligned

_ALL_TASKS = "all tasks"
_UNKNOWN = Interval(np.nan, np.nan, np.nan)


@dataclasses.dataclass(repr=False)
class Comparison:
    """A row for each task and method, best first. Printing it gives the table.

    A row has `task`, `method`, `steps`, the healthy `seeds`, those that `failed`, and three
    intervals: `iqm`, `mean`, and `beats_best`, the chance that a seed beats one of the first row.
    """

    rows: list[dict[str, Any]]

    def table(self) -> list[dict[str, Any]]:
        """The rows for `pandas.DataFrame`, with each interval's ends in `_low` and `_high`."""
        return [
            {
                name + suffix: part
                for name, cell in row.items()
                for suffix, part in (
                    zip(("", "_low", "_high"), cell, strict=True)
                    if isinstance(cell, Interval)
                    else [("", cell)]
                )
            }
            for row in self.rows
        ]

    def __repr__(self) -> str:
        heads = {"iqm": "IQM [95%]", "mean": "mean [95%]", "beats_best": "P(beats the best)"}
        rows = [
            {heads.get(name, name): cell for name, cell in row.items()}
            | {"steps": f"{row['steps']:,}"}
            for row in self.rows
        ]
        note = "\nOver all tasks, 0 and 1 are by default each task's worst and best seed."
        return aligned(rows) + note * any(row["task"] == _ALL_TASKS for row in rows)


def compare(runs: Any, *, ranges: Ranges | None = None) -> Comparison:
    """The final returns of methods on each task and, if there are several, over all of them.

    Args:
        runs: Runs, sweeps, their folders or folders of those; in a list, or in a dict by method.
        ranges: The returns that count as 0 and 1, by task; by default, its worst and best seed.
    """
    groups, rows = grouped(runs), []
    for task, methods in groups.items():
        scores = {method: {task: final_returns(some)} for method, some in methods.items()}
        rows += _rows(task, scores, methods)
    scores = normalized(groups, ranges)
    if len(groups) > 1 and scores:
        every = {name: [run for some in groups.values() for run in some[name]] for name in scores}
        rows += _rows(_ALL_TASKS, scores, every)
    return Comparison(rows)


def _rows(task: str, scores: dict[str, dict[str, np.ndarray]], runs: Any) -> list[dict[str, Any]]:
    known = {name: some for name, some in scores.items() if all(map(len, some.values()))}
    iqms = {name: iqm_interval(some) for name, some in known.items()}
    order = sorted(iqms, key=lambda name: -iqms[name].mean)
    return [
        {
            "task": task,
            "method": name,
            "steps": max(run.steps for run in runs[name]),
            "seeds": sum(map(len, scores[name].values())),
            "failed": sum(len(run.failures) for run in runs[name]),
            "iqm": iqms.get(name, _UNKNOWN),
            "mean": _UNKNOWN if task == _ALL_TASKS else mean_interval(scores[name][task]),
            "beats_best": probability_of_improvement(scores[name], scores[order[0]])
            if name in order[1:]
            else _UNKNOWN,
        }
        for name in dict.fromkeys([*order, *scores])
    ]
