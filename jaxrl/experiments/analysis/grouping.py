"""Runs sorted by task and by method, with labels that say how they differ."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl.errors import UsageError
from jaxrl.experiments.ranking import Sweep
from jaxrl.experiments.resuming import load_results
from jaxrl.experiments.run import Results
from jaxrl.experiments.storage.folder import RECORD
from jaxrl.experiments.storage.settings_file import RUN_KEYS
from jaxrl.text import assignments

# By task, then by method: runs that differ only in their seeds.
Groups = dict[str, dict[str, list[Results]]]
Ranges = Mapping[str, tuple[float, float]]

_NOT_THE_METHOD = {"agent", "env", "env_params", *RUN_KEYS} - {"steps"}


def grouped(runs: Any) -> Groups:
    """Sort runs, sweeps and folders, in lists or in a dict that gives each method's name."""
    named = runs.items() if isinstance(runs, Mapping) else [(None, runs)]
    entries = [(name, run) for name, some in named for run in _each(some)]
    if not entries:
        raise UsageError("there is no run to show")
    tasks = _labels([run for _, run in entries], _env_name, _env_settings)
    groups: Groups = {}
    for task in dict.fromkeys(tasks):
        here = [entry for entry, its in zip(entries, tasks, strict=True) if its == task]
        methods = _labels(
            [run for _, run in here], _agent_name, _agent_settings, [n for n, _ in here]
        )
        for method in dict.fromkeys(methods):
            alike = [run for (_, run), its in zip(here, methods, strict=True) if its == method]
            groups.setdefault(task, {}).update(_pooled(method, alike))
    return groups


def final_returns(runs: Sequence[Results]) -> np.ndarray:
    """Those of the healthy seeds of `runs`, which must have finished."""
    for run in runs:
        run.mean_return()
    return np.concatenate([run.returns[run.healthy] for run in runs if run.returns is not None])


def normalized(groups: Groups, ranges: Ranges | None) -> dict[str, dict[str, np.ndarray]]:
    """Scores by method and task, of the methods that have every task.

    0 and 1 stand for the ends of a task's range: by default, its worst and its best seed.
    """
    for task in ranges or ():
        if task not in groups:
            raise UsageError(
                f"there is a range for {task!r}, but the tasks are {', '.join(groups)}"
            )
    scores: dict[str, dict[str, np.ndarray]] = {}
    for task, methods in groups.items():
        returns = {method: final_returns(runs) for method, runs in methods.items()}
        every = np.concatenate(list(returns.values()))
        low, high = (every.min(), every.max()) if every.size else (0, 1)
        if ranges and task in ranges:
            low, high = ranges[task]
            if not -np.inf < low < high < np.inf:
                raise UsageError(
                    f"the range for {task} must rise from low to high, got {low}, {high}"
                )
        for method, values in returns.items():
            if values.size:
                scaled = (values - low) / (high - low) if high > low else np.ones_like(values)
                scores.setdefault(method, {})[task] = scaled
    return {method: tasks for method, tasks in scores.items() if len(tasks) == len(groups)}


def _each(runs: Any) -> Iterator[Results]:
    if isinstance(runs, Results):
        yield runs
    elif isinstance(runs, Sweep):
        yield from runs.runs
    elif isinstance(runs, str | os.PathLike):
        path = Path(runs).expanduser()
        for folder in sorted(record.parent for record in path.rglob(RECORD)) or [path]:
            yield from load_results(folder)
    elif isinstance(runs, Iterable):
        for some in runs:
            yield from _each(some)
    else:
        raise UsageError(f"expected runs, sweeps or their folders, got {runs!r}")


def _labels(
    runs: Sequence[Results],
    name_of: Callable[[Results], str],
    settings_of: Callable[[Results], dict[str, Any]],
    given: Sequence[Any] = (),
) -> list[str]:
    """Each run's name, and the settings in which it differs from another of that name."""
    names = [name_of(run) for run in runs]
    names = [
        name if own is None else str(own)
        for name, own in zip(names, given or [None] * len(runs), strict=True)
    ]
    settings, labels = [settings_of(run) for run in runs], []
    for name, own in zip(names, settings, strict=True):
        others = [other for its, other in zip(names, settings, strict=True) if its == name]
        differing = {k: v for k, v in own.items() if any(other.get(k) != v for other in others)}
        labels.append(f"{name} {assignments(differing)}".strip())
    return labels


def _pooled(method: str, runs: list[Results]) -> dict[str, list[Results]]:
    """One group, unless seeds repeat. Then the code may have changed, so each run stands apart."""
    runs = list(
        {
            (run.folder.resolve(), str(run.varied)) if run.folder else id(run): run for run in runs
        }.values()
    )
    seeds = [seed for run in runs for seed in run.seeds]
    if len(set(seeds)) == len(seeds):
        return {method: runs}
    return {f"{method} ({run.folder or position})": [run] for position, run in enumerate(runs, 1)}


def _agent_name(run: Results) -> str:
    return str(run.settings["agent"]).strip("<>")


def _agent_settings(run: Results) -> dict[str, Any]:
    return {name: value for name, value in run.settings.items() if name not in _NOT_THE_METHOD}


def _env_name(run: Results) -> str:
    return str(run.settings["env"]).removeprefix("<").partition(": ")[0]


def _env_settings(run: Results) -> dict[str, Any]:
    source = str(run.settings["env"]).removesuffix(">").partition(": ")[2]
    return run.settings["env_params"] | ({"source": source} if source else {})
