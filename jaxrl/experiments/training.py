"""`train`: a thin host loop around one compiled chunk."""

import contextlib
import os
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxrl import core
from jaxrl.core import Agent, Count
from jaxrl.core.checks import check_agent_and_env
from jaxrl.core.learning import budget
from jaxrl.core.ranges import COUNT, NON_NEGATIVE, Range
from jaxrl.envs import Env
from jaxrl.errors import NonFiniteError, UsageError
from jaxrl.experiments.devices import check_memory, devices_for
from jaxrl.experiments.programs import programs
from jaxrl.experiments.run import Run
from jaxrl.experiments.summary import claim, write_summary

_LOG_ROWS = 100
_CHUNK_SECONDS = 0.5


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
        callback: Gets the run so far after each row, and about twice a second in between.
        out: An empty or new folder for `summary.json`.

    A seed that meets a NaN or an infinity goes to `run.failures` with a warning, and the others
    finish. If none is left, this raises `NonFiniteError`.
    """
    check_agent_and_env(agent, env)
    total, seeds = budget(agent, steps), _seed_list(seeds)
    eval_episodes = NON_NEGATIVE.integer("eval_episodes", eval_episodes)
    period = -(-int(total) // _LOG_ROWS) if log_every is None else COUNT.integer("log_every", log_every)
    with contextlib.nullcontext() if out is None else claim(Path(out)):
        trainer = _Trainer(agent, env, total, seeds)
        trainer.finish(period, callback)
        if eval_episodes:
            trainer.evaluate(eval_episodes)
        if out is not None:
            write_summary(trainer.run, Path(out))
    for failure in trainer.run.failures.values():
        warnings.warn(failure, RuntimeWarning, stacklevel=2)
    return trainer.run


def _seed_list(seeds: Any) -> tuple[int, ...]:
    if not isinstance(seeds, Iterable) or getattr(seeds, "ndim", 1) == 0 or isinstance(seeds, str):
        return tuple(range(COUNT.integer("seeds", seeds)))
    listed = tuple(Range(0, 2**32 - 1).integer("each seed", seed) for seed in seeds)
    if not listed or len(set(listed)) < len(listed):
        raise UsageError(f"seeds must be one or more different numbers, got {list(listed)}")
    return listed


class _Trainer:
    """Starts a run and moves it on."""

    def __init__(self, agent: Agent, env: Env, total: Count, seeds: tuple[int, ...]) -> None:
        began = time.perf_counter()
        devices = devices_for(len(seeds))
        self.programs = programs(devices)
        # Repeated seeds fill up the last device, and are never reported.
        self.lanes = np.resize(np.array(seeds, np.uint32), len(seeds) + -len(seeds) % len(devices))
        shapes = self.programs.start.eval_shape(agent, env, self.lanes, total)
        check_memory(shapes, devices, f"the state of {len(seeds)} seed(s)")
        states, self.tally = self.programs.start(agent, env, self.lanes, total)
        total_steps = int(total) + -int(total) % agent.steps_per_rollout
        self.run = Run(agent, env, seeds, total_steps, states, compile_seconds=0.0)
        self.chunk(0, new_row=True)
        self.run.compile_seconds = time.perf_counter() - began

    def finish(self, period: int, callback: Callable[[Run], None] | None) -> None:
        """Run to the end, with a row of the log whenever the steps pass a multiple of `period`."""
        run, stride = self.run, self.run.agent.steps_per_rollout
        began, pace, new_row = time.perf_counter(), 1, True
        while run.steps < run.total_steps:
            row_end = min((run.steps // period + 1) * period, run.total_steps)
            rollouts = min(-(-(row_end - run.steps) // stride), pace)
            self.chunk(rollouts, new_row)
            before, run.train_seconds = run.train_seconds, time.perf_counter() - began
            pace = max(1, int(rollouts * _CHUNK_SECONDS / (run.train_seconds - before)))
            if new_row := run.steps >= row_end:
                self.log_row()
            if callback is not None:
                callback(run)
        self.check_params()

    def chunk(self, rollouts: int, new_row: bool) -> None:
        run = self.run
        run._states, self.tally = self.programs.chunk(
            run.agent, run.env, run._states, self.tally, np.int32(rollouts), np.bool_(new_row)
        )
        run.steps += rollouts * run.agent.steps_per_rollout
        for index in self.newly(np.asarray(run._states.fault.cause) != 0):
            self.fail(index, str(jax.tree.map(lambda x, i=index: np.asarray(x)[i], run._states.fault)))

    def log_row(self) -> None:
        run = self.run
        row = {name: values[: len(run.seeds)] for name, values in self.tally.read().items()}
        if run.failures:
            row = {name: np.where(run.healthy, values, np.nan) for name, values in row.items()}
        run.log.append({"step": run.steps, **row})

    def check_params(self) -> None:
        """No later loss will show it if the very last gradient step overflowed."""
        for leaf in jax.device_get(jax.tree.leaves(self.run._states.params)):
            for index in self.newly(~np.isfinite(leaf).reshape(len(leaf), -1).all(1)):
                self.fail(index, f"the parameters are NaN or infinite at step {self.run.steps:,}")

    def evaluate(self, episodes: int) -> None:
        run = self.run
        policies = core.policy(run.agent, run._states)
        returns = np.asarray(self.programs.score(policies, run.env, self.lanes, episodes))
        means = returns[: len(run.seeds)].mean(1, dtype=np.float64)
        for index in self.newly(~np.isfinite(means)):
            self.fail(index, f"the evaluation at step {run.steps:,} met a NaN or an infinity")
        run.returns = np.where(run.healthy, means, np.nan)

    def newly(self, bad: np.ndarray) -> list[int]:
        """The positions of the `bad` seeds that have not failed before."""
        seeds = self.run.seeds
        return [i for i in np.flatnonzero(bad[: len(seeds)]) if seeds[i] not in self.run.failures]

    def fail(self, index: int, cause: str) -> None:
        run = self.run
        run.failures[run.seeds[index]] = f"seed {run.seeds[index]} failed: {cause}"
        if len(run.failures) == len(run.seeds):
            first, *others = run.failures.values()
            raise NonFiniteError(f"{first}; all {len(run.seeds)} seeds failed" if others else first)
