"""What the terminal shows of a run."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from jaxrl.experiments import Run, Sweep
from jaxrl.experiments.analysis.statistics import mean_interval


@contextlib.contextmanager
def progress_bar(title: str) -> Iterator[Callable[[Run | Sweep[Run]], None]]:
    """A callback that draws a bar on stderr or, into a file, a line for each tenth."""
    console = Console(stderr=True, highlight=False, markup=False)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=None),
        TaskProgressColumn(),
        TextColumn("{task.fields[status]}"),
        TimeRemainingColumn(compact=True),
    )
    tenths_shown = 0
    with (
        Progress(
            *columns,
            console=console,
            transient=True,
            refresh_per_second=4,
            disable=not console.is_terminal,
        ) as bar,
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings(
            "ignore", r"seeds? (\d+ )?failed"
        )  # Listed with the result instead.
        task = bar.add_task(title, total=None, status="compiling")

        def show(so_far: Run | Sweep[Run]) -> None:
            nonlocal tenths_shown
            share, status = _status(so_far)
            bar.update(task, completed=share, total=1, status=status)
            if not console.is_terminal and int(10 * share) > tenths_shown:
                tenths_shown = int(10 * share)
                console.print(f"{title}  {share:4.0%}  {status}")

        yield show


def _status(so_far: Run | Sweep[Run]) -> tuple[float, str]:
    if isinstance(so_far, Sweep):
        return so_far.share_done, f"{len(so_far.runs)} of {so_far.members} members finished"
    status = f"return {_training_return(so_far)}  {so_far.steps_per_second:,.0f} steps/s"
    return min(so_far.steps / so_far.total_steps, 1), status


def _training_return(run: Run) -> str:
    """The mean over healthy seeds, in the latest row in which an episode ended."""
    for row in reversed(run.log):
        returns = row["episode_return"][run.healthy]
        if not np.isnan(returns).all():
            return f"{np.nanmean(returns):.4g}"
    return "–"


def print_result(result: Run | Sweep[Run]) -> int:
    """A sweep's table, or a run's speed and returns. Gives the exit status."""
    if isinstance(result, Sweep):
        print(result)
        return 0 if any(run.healthy.any() for run in result.runs) else 1
    print(
        f"{len(result.seeds)} × {result.steps:,} steps in {result.train_seconds:.1f} s "
        f"({result.steps_per_second:,.0f} steps/s), "
        f"after {result.compile_seconds:.1f} s of compiling"
    )
    if result.returns is not None:
        print_returns(result.returns, f"{result.settings['eval_episodes']} greedy")
    for failure in result.failures.values():
        print(f"jaxrl: {failure}", file=sys.stderr)
    return 1 if result.failures else 0


def print_returns(returns: np.ndarray, episodes: str) -> None:
    """Each seed's return, and the mean of those that did not fail, with its interval."""
    healthy = returns[~np.isnan(returns)]
    if len(returns) > 1:
        print("by seed:", *("failed" if np.isnan(score) else f"{score:.4g}" for score in returns))
    count = len(healthy)
    spread = f"95% interval over {count} seeds" if count > 1 else f"{count} seed, so no interval"
    print(f"mean return {mean_interval(healthy)} ({spread}; {episodes} episodes a seed)")
