"""What the terminal shows of a run."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from jaxrl.experiments import Run


@contextlib.contextmanager
def progress_bar(title: str) -> Iterator[Callable[[Run], None]]:
    """A callback for `train` that draws a bar on stderr or, into a file, a line for each tenth."""
    console = Console(stderr=True, highlight=False, markup=False)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=None),
        TaskProgressColumn(),
        TextColumn("{task.fields[status]}"),
        TimeRemainingColumn(compact=True),
    )
    tenths_shown = 0
    with Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(title, total=None, status="compiling")

        def show(run: Run) -> None:
            nonlocal tenths_shown
            status = f"return {_training_return(run)}  {run.steps_per_second:,.0f} steps/s"
            bar.update(task, completed=run.steps, total=run.total_steps, status=status)
            done = min(run.steps, run.total_steps)
            tenths = 10 * done // run.total_steps
            if not console.is_terminal and tenths > tenths_shown:
                tenths_shown = tenths
                console.print(f"{title}  {done / run.total_steps:4.0%}  {status}")

        yield show


def _training_return(run: Run) -> str:
    """The mean over healthy seeds, in the latest row in which an episode ended."""
    for row in reversed(run.log):
        returns = row["episode_return"][run.healthy]
        if not np.isnan(returns).all():
            return f"{np.nanmean(returns):.4g}"
    return "–"


def print_result(run: Run, episodes: int) -> None:
    """The speed, each seed's return, and their mean with its interval."""
    assert run.returns is not None
    print(
        f"{len(run.seeds)} × {run.steps:,} steps in {run.train_seconds:.1f} s "
        f"({run.steps_per_second:,.0f} steps/s), after {run.compile_seconds:.1f} s of compiling"
    )
    count = int(run.healthy.sum())
    if len(run.seeds) > 1:
        scores = ("failed" if np.isnan(score) else f"{score:.4g}" for score in run.returns)
        print("by seed:", *scores)
    spread = f"95% interval over {count} seeds" if count > 1 else "1 seed, so no interval"
    print(f"mean return {run.mean_return()} ({spread}; {episodes} greedy episodes a seed)")
