"""`train`."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from jaxrl.core import Agent
from jaxrl.core.checks import check_trainable
from jaxrl.core.learning import budget
from jaxrl.core.ranges import COUNT, NON_NEGATIVE, Range
from jaxrl.envs import Env
from jaxrl.errors import UsageError
from jaxrl.experiments.loop import Loop
from jaxrl.experiments.run import Run
from jaxrl.experiments.summary import claim, write_summary

_LOG_ROWS = 100


def train(
    agent: Agent,
    env: Env,
    *,
    steps: int,
    seeds: int | Iterable[int] = 1,
    eval_episodes: int = 100,
    log_every: int | None = None,
    callback: Callable[[Run], None] | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Run:
    """Train all `seeds` as one compiled program, spread over the local devices.

    Args:
        steps: Environment steps per seed, rounded up to whole rollouts.
        seeds: A count, meaning 0, 1, …, or the seeds. Seed s starts from `jax.random.key(s)`.
        eval_episodes: Greedy episodes per seed behind `run.returns`; 0 for no evaluation.
        log_every: Steps between rows of `run.log`; by default, a hundredth of the budget.
        callback: Gets the run so far about twice a second, at the end, and every `log_every` steps.
        out: An empty or new folder for `summary.json`.

    A seed that meets a NaN or an infinity goes to `run.failures` with a warning, and the others
    finish. If none is left, this raises `NonFiniteError`.
    """
    check_trainable(agent, env)
    total, seeds = budget(agent, steps), _seed_list(seeds)
    eval_episodes = NON_NEGATIVE.integer("eval_episodes", eval_episodes)
    default_period = -(-int(total) // _LOG_ROWS)
    period = COUNT.integer("log_every", default_period if log_every is None else log_every)
    folder = None if out is None else Path(out).expanduser()
    with contextlib.nullcontext() if folder is None else claim(folder):
        loop = Loop(agent, env, total, seeds, period)
        while not loop.finished:
            loop.advance(stop_at_row=callback is not None and log_every is not None)
            if callback is not None:
                callback(loop.run)
        loop.check_params()
        if eval_episodes:
            loop.evaluate(eval_episodes)
        if folder is not None:
            write_summary(loop.run, folder)
    for failure in loop.run.failures.values():
        warnings.warn(failure, RuntimeWarning, stacklevel=2)
    return loop.run


def _seed_list(seeds: Any) -> tuple[int, ...]:
    if not isinstance(seeds, Iterable) or getattr(seeds, "ndim", 1) == 0 or isinstance(seeds, str):
        return tuple(range(COUNT.integer("seeds", seeds)))
    listed = tuple(Range(0, 2**32 - 1).integer("each seed", seed) for seed in seeds)
    if not listed or len(set(listed)) < len(listed):
        raise UsageError(f"seeds must be one or more different numbers, got {list(listed)}")
    return listed
