"""The host loop: it calls one compiled chunk again and again, and looks on in between."""

import functools
import time
import warnings
from typing import Any

import jax
import numpy as np

from jaxrl import core
from jaxrl.core import Count
from jaxrl.core.learning import step_shapes
from jaxrl.envs import HostEnv
from jaxrl.errors import UsageError
from jaxrl.experiments import cluster
from jaxrl.experiments.devices import Grid, as_placed, place
from jaxrl.experiments.host_programs import HostPrograms
from jaxrl.experiments.lanes import LANE_AXES, Lanes
from jaxrl.experiments.memory import array_bytes, check_memory
from jaxrl.experiments.programs import (
    STOPS_PER_CHUNK,
    Stops,
    compiling_aside,
    programs,
    start_shapes,
)
from jaxrl.experiments.progress import Progress
from jaxrl.experiments.schedule import Schedule, round_up, stride

_SECONDS_BETWEEN_LOOKS = 0.5


class Loop:
    """Moves a batch of lanes on. Where it cuts the run into chunks changes no result."""

    def __init__(
        self,
        lanes: Lanes,
        schedule: Schedule,
        *,
        saved: Progress | None = None,
        width: int | None = None,
        shards: int = 1,
        most_devices: int | None = None,
        share_of_memory: float = 1.0,
    ) -> None:
        """Compile, and start or go on from `saved`. Repeated lanes fill up to `width`."""
        began, count = time.perf_counter(), len(lanes.seeds)
        self._agent, self._schedule, self._seeds = lanes.agent, schedule, lanes.seeds
        on_host = isinstance(lanes.env, HostEnv)
        if on_host and (shards > 1 or cluster.several()):
            raise UsageError(
                f"{lanes.env.name} runs on the host, so it trains in one process, without shards"
            )
        self.grid = grid = Grid.of(width or count, shards, 1 if on_host else most_devices)
        make: Any = functools.partial(HostPrograms, lanes.env) if on_host else programs  # type: ignore[arg-type]
        self._programs = make(grid, core.axes(lanes.agent))
        filled = np.resize(np.arange(count), round_up(width or count, grid.groups))
        self.width = shards * len(filled)
        lanes = lanes._replace(agent=lanes.agent.shard(shards)).take(np.tile(filled, shards))
        self._lanes = place(lanes, LANE_AXES, grid)
        fits = functools.partial(
            check_memory, devices=grid.devices, seeds=count, share=share_of_memory
        )
        shapes = self._programs.start.eval_shape(self._lanes, Count.of(schedule.steps))
        fits(self._state_bytes(shapes))
        if saved is None:
            self.progress = Progress(schedule.total_steps(self._agent), np.zeros(count, np.int64))
            carried = self._start(shapes)
        else:
            self.progress, axes = saved, (core.axes(self._agent), 0)
            by_shard = np.arange(len(saved.tally.sums)).reshape(shards, -1)
            carried = place((saved.states, saved.tally), axes, grid, by_shard[:, filled].ravel())
        self.progress.states, self.progress.tally = carried
        self._steps_between_looks = 1
        if not self.progress.finished:
            self.compiled = self._programs.compile(self._lanes, *carried)
            fits(self.compiled.memory_analysis().temp_size_in_bytes * len(grid.devices))
        self.progress.compile_seconds += time.perf_counter() - began

    def advance(self, stop_at_row: bool = False) -> None:
        """Train for about half a second, then take in the faults and the new rows of the log."""
        progress, began, first = self.progress, time.perf_counter(), self.progress.steps.min()
        evaluation = self.next_stop(self._schedule.eval_every)
        pause = min(evaluation, self.next_stop(self._schedule.checkpoint_every))
        row_ends, last = self._plan(pause, evaluation, 1 if stop_at_row else STOPS_PER_CHUNK)
        steps, table = self._run_chunk(row_ends, last)
        self._check_faults()
        for index, step in enumerate(row_ends):
            self._log(step, steps[index], {name: rows[index] for name, rows in table.items()})
        seconds = time.perf_counter() - began
        progress.train_seconds += seconds
        rate = (progress.steps.min() - first) / seconds
        self._steps_between_looks = 1 + min(cluster.from_all(int(rate * _SECONDS_BETWEEN_LOOKS)))
        if progress.finished:
            self._check_params()
        if last == evaluation and self._schedule.eval_episodes:
            self._evaluate()

    def next_stop(self, period: int | None) -> int:
        """The next step at which something with this `period` is due; without one, the last."""
        return self._schedule.next_stop(self._agent, self.progress.stop, period)

    def _start(self, shapes: Any) -> tuple[Any, Any]:
        """The first states and tally. Each program compiles while the next one is traced."""
        lanes, budget = self._lanes, Count.of(self._schedule.steps)
        shapes = as_placed(shapes, core.axes(self._agent), self.grid)
        with compiling_aside() as begin:
            begin(self._programs.start, lanes, budget)
            blank = self._programs.tally.eval_shape(lanes, shapes)
            tally = place(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), blank), 0, self.grid)
            for call in self._programs.calls(lanes, shapes, tally, self._schedule.eval_episodes):
                begin(*call)
        return self._programs.start(lanes, budget), tally

    def _state_bytes(self, shapes: Any) -> int:
        """From shapes alone, so that a refusal is quick."""
        if self._agent.whole_episodes:  # Room for the longest episodes can outweigh the state.
            agent, env = self._lanes.agent, self._lanes.env
            trajectory, _ = step_shapes(agent, env, start_shapes(agent, env)[0])
            return array_bytes(shapes) + self.width * array_bytes(trajectory)
        return array_bytes(shapes)

    def _plan(self, pause: int, evaluation: int, most_rows: int) -> tuple[list[int], int]:
        """The steps at which rows end in the next chunk, and the chunk's last step."""
        wanted = int(self.progress.steps.min()) + self._steps_between_looks
        last = min(round_up(wanted, stride(self._agent)), pause)
        row_ends, step = [], self.progress.stop
        while step < last:
            row_end = self._schedule.next_stop(self._agent, step, self._schedule.row_period)
            step = min(row_end, evaluation)
            if step <= last:
                row_ends.append(step)
            if len(row_ends) == most_rows:
                last = step
        return row_ends, last

    def _run_chunk(self, row_ends: list[int], last: int) -> tuple[np.ndarray, dict[str, Any]]:
        """The steps and the metrics at each stop, `[stops, lanes]`."""
        progress, count = self.progress, len(self._seeds)
        progress.states, progress.tally, rows = self._programs.chunk(
            self._lanes, progress.states, progress.tally, Stops.of(row_ends, last)
        )
        counts, tallies = cluster.fetch(rows)
        steps = counts.read()[:count].T
        progress.stop, progress.steps = last, steps[-1]
        return steps, {name: rows[:, :count] for name, rows in tallies.read().items()}

    def _log(self, step: int, steps: np.ndarray, row: dict[str, np.ndarray]) -> None:
        log = self.progress.log
        spoiled = [lane for lane, (at, _) in self.progress.faults.items() if at <= steps[lane]]
        row = {name: values.copy() for name, values in row.items()}
        # One long rollout of whole episodes can span several rows, and its means hold for each.
        spanned = steps == log[-1]["steps_taken"] if log and self._agent.whole_episodes else None
        for name, values in row.items():
            is_mean = values.dtype.kind == "f"
            if is_mean and spanned is not None:
                values[spanned] = log[-1][name][spanned]
            if spoiled:
                values[spoiled] = np.nan if is_mean else 0
        if self._agent.whole_episodes:
            row["steps_taken"] = steps.copy()
        if self._schedule.eval_episodes:
            row["eval_return"] = np.full(len(steps), np.nan)
        log.append({"step": step, **row})

    def _evaluate(self) -> None:
        progress, step = self.progress, self.progress.stop
        policies = core.policy(self._agent, progress.states).state
        returns = self._programs.score(self._lanes, policies, self._schedule.eval_episodes)
        means = np.asarray(cluster.fetch(returns))[: len(self._seeds)].mean(1, dtype=np.float64)
        cause = f"the evaluation at step {step:,} met a NaN or an infinity"
        for lane in self._newly(~np.isfinite(means)):
            if progress.finished:
                progress.faults[lane] = step, cause
            else:  # Failing the seed would let the number of evaluations change the result.
                warnings.warn(f"seed {self._seeds[lane]}: {cause}", RuntimeWarning, stacklevel=2)
        progress.log[-1]["eval_return"] = np.where(progress.healthy, means, np.nan)
        if progress.finished:
            progress.returns = progress.log[-1]["eval_return"].copy()

    def _check_faults(self) -> None:
        faults = cluster.fetch(self.progress.states.fault)
        for lane in self._newly(np.asarray(faults.cause)):
            fault = jax.tree.map(lambda leaf, lane=lane: np.asarray(leaf)[lane], faults)
            self.progress.faults[lane] = int(fault.step), str(fault)

    def _check_params(self) -> None:
        """Look at the final parameters, since no later loss will show that they overflowed."""
        for leaf in jax.device_get(jax.tree.leaves(cluster.fetch(self.progress.states.params))):
            for lane in self._newly(~np.isfinite(leaf).reshape(len(leaf), -1).all(1)):
                step = int(self.progress.steps[lane])
                cause = f"the parameters are NaN or infinite at step {step:,}"
                self.progress.faults[lane] = step, cause

    def _newly(self, bad: np.ndarray) -> list[int]:
        """The `bad` lanes that have not failed before."""
        lanes = np.flatnonzero(bad[: len(self._seeds)]).tolist()
        return [lane for lane in lanes if lane not in self.progress.faults]
