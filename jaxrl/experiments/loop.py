"""The host loop: it calls one compiled chunk again and again, and looks on in between."""

import time

import jax
import numpy as np

from jaxrl import core
from jaxrl.core import Agent, Count
from jaxrl.envs import Env
from jaxrl.errors import NonFiniteError
from jaxrl.experiments.devices import check_memory, devices_for, replicate
from jaxrl.experiments.programs import programs
from jaxrl.experiments.run import Run
from jaxrl.experiments.tally import Tally

_SECONDS_BETWEEN_LOOKS = 0.5


class Loop:
    """Starts a run and moves it on. Where it cuts the run into chunks changes no result."""

    def __init__(
        self, agent: Agent, env: Env, budget: Count, seeds: tuple[int, ...], log_every: int
    ) -> None:
        began = time.perf_counter()
        devices = devices_for(len(seeds))
        self._programs, self._log_every = programs(devices), log_every
        self._agent, self._env = replicate((agent, env), devices)
        # Repeated seeds fill up the last device, and are never reported.
        self._lanes = np.resize(np.array(seeds, np.uint32), len(seeds) + -len(seeds) % len(devices))
        start = (self._agent, self._env, self._lanes, budget)
        check_memory(self._programs.start.eval_shape(*start), devices, len(seeds))
        states, self._tally = self._programs.start(*start)
        total_steps = int(budget) + -int(budget) % agent.steps_per_rollout
        self.run = Run(agent, env, seeds, total_steps, states, compile_seconds=0.0)
        self._failed_at = np.full(len(seeds), np.inf)
        self._new_row, self._rollouts_between_looks = True, 1
        self._queue_chunk(0)
        jax.block_until_ready(self._tally)
        self.run.compile_seconds = time.perf_counter() - began

    def advance(self, stop_at_row: bool = False) -> None:
        """Train for about half a second, then take in the faults and the new rows of the log."""
        run, stride = self.run, self.run.agent.steps_per_rollout
        began, first = time.perf_counter(), run.steps
        last = min(first + self._rollouts_between_looks * stride, run.total_steps)
        rows: list[tuple[int, Tally]] = []
        # Chunks are queued without waiting for them, so that no device idles at a row's end.
        while run.steps < last and not (stop_at_row and rows):
            row_end = min((run.steps // self._log_every + 1) * self._log_every, run.total_steps)
            self._queue_chunk(-(-(min(row_end, last) - run.steps) // stride))
            self._new_row = run.steps >= row_end
            if self._new_row:
                rows.append((run.steps, self._tally))
        read = [(step, tally.read()) for step, tally in rows]  # While later chunks still run.
        self._check_faults()
        run.log.extend(self._row(*row) for row in read)
        seconds = time.perf_counter() - began
        run.train_seconds += seconds
        rollouts_a_second = (run.steps - first) / stride / seconds
        self._rollouts_between_looks = max(1, int(rollouts_a_second * _SECONDS_BETWEEN_LOOKS))

    def check_params(self) -> None:
        """Look at the final parameters, since no later loss will show that they overflowed."""
        steps = self.run.steps
        for leaf in jax.device_get(jax.tree.leaves(self.run._states.params)):
            for index in self._newly(~np.isfinite(leaf).reshape(len(leaf), -1).all(1)):
                self._fail(index, f"the parameters are NaN or infinite at step {steps:,}", steps)

    def evaluate(self, episodes: int) -> None:
        """Set `run.returns`."""
        run = self.run
        policies = core.policy(self._agent, run._states)
        returns = np.asarray(self._programs.score(policies, self._env, self._lanes, episodes))
        means = returns[: len(run.seeds)].mean(1, dtype=np.float64)
        for index in self._newly(~np.isfinite(means)):
            cause = f"the evaluation at step {run.steps:,} met a NaN or an infinity"
            self._fail(index, cause, run.steps)
        run.returns = np.where(run.healthy, means, np.nan)

    def _queue_chunk(self, rollouts: int) -> None:
        run = self.run
        orders = np.array([rollouts, self._new_row], np.int32)
        run._states, self._tally = self._programs.chunk(
            self._agent, self._env, run._states, self._tally, orders
        )
        run.steps += rollouts * run.agent.steps_per_rollout

    def _check_faults(self) -> None:
        faults = self.run._states.fault
        for index in self._newly(np.asarray(faults.cause)):
            fault = jax.tree.map(lambda leaf, index=index: np.asarray(leaf)[index], faults)
            self._fail(index, str(fault), int(fault.step))

    def _row(self, step: int, metrics: dict[str, np.ndarray]) -> dict[str, np.ndarray | int]:
        row = {name: values[: len(self.run.seeds)] for name, values in metrics.items()}
        if (spoiled := self._failed_at <= step).any():
            row = {name: np.where(spoiled, np.nan, values) for name, values in row.items()}
        return {"step": step, **row}

    def _newly(self, bad: np.ndarray) -> np.ndarray:
        """The positions of the `bad` seeds that have not failed before."""
        return np.flatnonzero(np.logical_and(bad[: len(self.run.seeds)], np.isinf(self._failed_at)))

    def _fail(self, index: int, cause: str, step: int) -> None:
        run, self._failed_at[index] = self.run, step
        run.failures[run.seeds[index]] = f"seed {run.seeds[index]} failed: {cause}"
        if len(run.failures) == len(run.seeds):
            first, *others = run.failures.values()
            raise NonFiniteError(f"{first}; all {len(run.seeds)} seeds failed" if others else first)
