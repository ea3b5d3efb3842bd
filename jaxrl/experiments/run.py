"""The result of `train`."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxrl import core
from jaxrl.core import Agent, Policy, TrainState
from jaxrl.core.ranges import Range
from jaxrl.envs import Env
from jaxrl.errors import NonFiniteError, UsageError
from jaxrl.experiments.analysis.statistics import Interval, mean_interval
from jaxrl.experiments.devices import map_batched, on_host
from jaxrl.experiments.progress import Progress


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class Results:
    """The numbers of a run, which can be read without its agent and environment.

    Attributes:
        settings: What a settings file would hold to repeat the run.
        seeds: The seeds, in the order of every seed axis.
        varied: The values that a sweep gave this run, by name.
        folder: Where the run is stored, if it is.
    """

    settings: dict[str, Any]
    seeds: tuple[int, ...]
    progress: Progress
    varied: dict[str, Any] = dataclasses.field(default_factory=dict)
    folder: Path | None = None

    @property
    def steps(self) -> int:
        """The steps that every seed has run. Only Monte Carlo seeds can have run more."""
        return int(self.steps_by_seed.min())

    @property
    def steps_by_seed(self) -> np.ndarray:
        """The environment steps that each seed has run, `[seeds]`."""
        return self.progress.steps

    @property
    def total_steps(self) -> int:
        """The budget, rounded up to whole rollouts if they all have the same length."""
        return self.progress.total_steps

    @property
    def finished(self) -> bool:
        """Whether the budget is spent."""
        return self.progress.finished

    @property
    def returns(self) -> np.ndarray | None:
        """Each seed's final greedy mean return, `[seeds]`, or NaN if it failed; None until then."""
        return self.progress.returns

    @property
    def failures(self) -> dict[int, str]:
        """What went wrong, by seed."""
        return {
            self.seeds[lane]: f"seed {self.seeds[lane]} failed: {cause}"
            for lane, (_, cause) in sorted(self.progress.faults.items())
        }

    @property
    def healthy(self) -> np.ndarray:
        """Which seeds have not failed, `[seeds]`."""
        return self.progress.healthy

    @property
    def log(self) -> list[dict[str, Any]]:
        """One row for each period: its last `step`, and each metric `[seeds]`."""
        return self.progress.log

    @property
    def metrics(self) -> dict[str, np.ndarray]:
        """The log by name: `step` is `[rows]` and every other metric `[seeds, rows]`."""
        names = self.log[0] if self.log else ()
        return {name: np.stack([row[name] for row in self.log], axis=-1) for name in names}

    def table(self, first_row: int = 0) -> dict[str, np.ndarray]:
        """The log for `pandas.DataFrame`: columns with an entry for each `step` and `seed`."""
        rows = self.log[first_row:]
        return {
            "step": np.repeat([row["step"] for row in rows], len(self.seeds)),
            "seed": np.tile(self.seeds, len(rows)),
        } | {
            name: np.concatenate([row[name] for row in rows])
            for name in (rows[0] if rows else ())
            if name != "step"
        }

    @property
    def compile_seconds(self) -> float:
        """The time spent compiling and initialising before the first step, and on each resume."""
        return self.progress.compile_seconds

    @property
    def train_seconds(self) -> float:
        """The time spent on training steps."""
        return self.progress.train_seconds

    @property
    def steps_per_second(self) -> float:
        """Environment steps a second over all seeds, compilation apart."""
        return float(self.steps_by_seed.sum()) / self.train_seconds if self.steps else 0.0

    def mean_return(self) -> Interval:
        """The mean of `returns` over the healthy seeds, with its 95% interval."""
        if not self.finished:
            raise UsageError(
                f"{self.folder or 'the run'} has only run {self.steps:,} of "
                f"{self.total_steps:,} steps, so it has no final returns; resume it"
            )
        if self.returns is None:
            raise UsageError(
                "the run has not been evaluated; train with eval_episodes of 1 or more"
            )
        return mean_interval(self.returns[self.healthy])


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class Run(Results):
    """Seeds of one `agent` on one `env`: their results, policies and train states."""

    agent: Agent
    env: Env

    def __repr__(self) -> str:
        score = "" if self.returns is None else f", return {self.mean_return()}"
        failed = f", {len(self.failures)} failed" if self.failures else ""
        return (
            f"Run({type(self.agent).__name__} on {self.env.name}, "
            f"{len(self.seeds)} × {self.steps:,} steps{score}{failed})"
        )

    def policy(self, index: int = 0) -> Policy:
        """The policy of the seed at `index` in `seeds`."""
        index = self._position(index)
        if not self.healthy[index]:
            raise NonFiniteError(self.failures[self.seeds[index]])
        states = core.policy(self.agent, self.progress.states).state
        return Policy(self.agent, _one_seed(states, index))

    def state(self, index: int = 0, shard: int = 0) -> TrainState:
        """A copy of the train state of the seed at `index` in `seeds`, for `jaxrl.step`.

        A run with shards has one for each `shard`, which fits `agent.shard(shards)`.
        """
        states, shards = self.progress.states, self.settings.get("shards", 1)
        if states.key is None:
            raise UsageError(
                "a sweep keeps only policies; train(run.agent, run.env) keeps states"
                if self.varied
                else "a run in several processes keeps only policies; load its folder for states"
            )
        shard = Range(0, shards, "[)").integer("shard", shard)
        return _one_seed(states, shard * len(states.key) // shards + self._position(index))

    def _position(self, index: int) -> int:
        if not -len(self.seeds) <= index < len(self.seeds):
            raise IndexError(f"index {index} is not a position among {len(self.seeds)} seeds")
        return index % len(self.seeds)


def _one_seed(states: TrainState, index: int) -> TrainState:
    """By way of the host, so that nothing compiles and the copy is tied to no device."""
    if not getattr(states.recent_episode, "is_fully_addressable", True):
        raise UsageError("until train returns, the states lie in other processes; load the folder")
    one = map_batched(
        on_host(lambda array: np.array(array[index])),
        core.axes(states),
        states,
        otherwise=lambda shared: jax.tree.map(np.array, shared),
    )
    return jax.device_put(one)
