"""The host loop: it calls one compiled chunk again and again, and looks on in between."""

import time
from typing import Any

import jax
import numpy as np

from jaxrl import core
from jaxrl.core import Agent, Count
from jaxrl.envs import Env
from jaxrl.errors import NonFiniteError
from jaxrl.experiments.devices import check_memory, devices_for, replicate
from jaxrl.experiments.programs import STOPS_PER_CHUNK, Stops, programs
from jaxrl.experiments.run import Run

_SECONDS_BETWEEN_LOOKS = 0.5


class Loop:
    """Starts a run and moves it on. Where it cuts the run into chunks changes no result."""

    def __init__(
        self, agent: Agent, env: Env, budget: Count, seeds: tuple[int, ...], log_every: int
    ) -> None:
        began = time.perf_counter()
        devices = devices_for(len(seeds))
        self._programs, self._log_every = programs(devices, core.axes(agent)), log_every
        self._agent, self._env = replicate((agent, env), devices)
        # Repeated seeds fill up the last device, and are never reported.
        self._lanes = np.resize(np.array(seeds, np.uint32), _round_up(len(seeds), len(devices)))
        start = (self._agent, self._env, self._lanes, budget)
        shapes = self._programs.start.eval_shape(*start)
        if agent.whole_episodes:  # Room for the longest episodes can outweigh the state.
            rollouts = jax.vmap(core.rollout, (None, None, 0))
            shapes = jax.eval_shape(rollouts, self._agent, self._env, shapes[0])
        check_memory(shapes, devices, len(seeds))
        states, self._tally = self._programs.start(*start)
        # Seeds that run whole episodes pass a stop by a number of steps that no plan can know.
        self._stride = 1 if agent.whole_episodes else agent.steps_per_rollout
        total_steps = _round_up(int(budget), self._stride)
        self.run = Run(agent, env, seeds, total_steps, states, np.zeros(len(seeds), np.int64))
        self._failed_at = np.full(len(seeds), np.inf)
        self._last_stop, self._logged_steps, self._steps_between_looks = 0, 0, 1
        self._run_chunk([], 0)
        self.run.compile_seconds = time.perf_counter() - began

    @property
    def finished(self) -> bool:
        """Whether the budget is spent and the log complete."""
        return self._last_stop >= self.run.total_steps

    def advance(self, stop_at_row: bool = False) -> None:
        """Train for about half a second, then take in the faults and the new rows of the log."""
        run, began, first = self.run, time.perf_counter(), self.run.steps
        row_ends, last = self._plan(most_rows=1 if stop_at_row else STOPS_PER_CHUNK)
        steps, table = self._run_chunk(row_ends, last)
        self._check_faults()
        for index in range(len(row_ends)):
            self._log(steps[index], {name: rows[index] for name, rows in table.items()})
        seconds = time.perf_counter() - began
        run.train_seconds += seconds
        self._steps_between_looks = 1 + int((run.steps - first) / seconds * _SECONDS_BETWEEN_LOOKS)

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

    def _plan(self, most_rows: int) -> tuple[list[int], int]:
        """The steps at which rows end in the next chunk, and the chunk's last step."""
        run, stride = self.run, self._stride
        last = min(_round_up(run.steps + self._steps_between_looks, stride), run.total_steps)
        row_ends, step = [], self._last_stop
        while step < last:
            step = min(_round_up(_round_up(step + 1, self._log_every), stride), run.total_steps)
            if step <= last:
                row_ends.append(step)
            if len(row_ends) == most_rows:
                last = step
        return row_ends, last

    def _run_chunk(self, row_ends: list[int], last: int) -> tuple[np.ndarray, dict[str, Any]]:
        """The steps and the metrics at each stop, `[stops, seeds]`."""
        run, seeds = self.run, len(self.run.seeds)
        run._states, self._tally, (counts, tallies) = self._programs.chunk(
            self._agent, self._env, run._states, self._tally, Stops.of(row_ends, last)
        )
        steps = counts.read()[:seeds].T
        self._last_stop, run.steps_by_seed = last, steps[-1]
        return steps, {name: rows[:, :seeds] for name, rows in tallies.read().items()}

    def _check_faults(self) -> None:
        faults = self.run._states.fault
        for index in self._newly(np.asarray(faults.cause)):
            fault = jax.tree.map(lambda leaf, index=index: np.asarray(leaf)[index], faults)
            self._fail(index, str(fault), int(fault.step))

    def _log(self, steps: np.ndarray, row: dict[str, np.ndarray]) -> None:
        if steps.sum() == self._logged_steps:  # Long episodes carried every seed past this row.
            return
        if (spoiled := self._failed_at <= steps).any():
            row = {name: np.where(spoiled, np.nan, values) for name, values in row.items()}
        self._logged_steps = steps.sum()
        self.run.log.append({"step": int(steps.min()), **row})

    def _newly(self, bad: np.ndarray) -> np.ndarray:
        """The positions of the `bad` seeds that have not failed before."""
        return np.flatnonzero(np.logical_and(bad[: len(self.run.seeds)], np.isinf(self._failed_at)))

    def _fail(self, index: int, cause: str, step: int) -> None:
        run, self._failed_at[index] = self.run, step
        run.failures[run.seeds[index]] = f"seed {run.seeds[index]} failed: {cause}"
        if len(run.failures) == len(run.seeds):
            first, *others = run.failures.values()
            raise NonFiniteError(f"{first}; all {len(run.seeds)} seeds failed" if others else first)


def _round_up(number: int, unit: int) -> int:
    return number + -number % unit
