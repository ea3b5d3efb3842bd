"""The result of `train`."""

import dataclasses
from typing import Any

import jax
import numpy as np

from jaxrl import core
from jaxrl.core import Agent, Policy, TrainState
from jaxrl.envs import Env
from jaxrl.errors import NonFiniteError, UsageError
from jaxrl.experiments.statistics import Interval, mean_interval


@dataclasses.dataclass(repr=False, eq=False)
class Run:
    """Seeds of one agent on one environment.

    Attributes:
        seeds: The seeds, in the order of every seed axis.
        steps_by_seed: The environment steps that each seed has run, `[seeds]`.
        total_steps: The budget, rounded up to whole rollouts if they all have the same length.
        returns: Each seed's final greedy mean return, `[seeds]`; NaN if it failed. None until the
            run has been evaluated.
        failures: What went wrong, by seed.
        log: One row for each period: its last `step`, and each metric `[seeds]`.
        compile_seconds: The time spent compiling and initialising before the first step.
        train_seconds: The time since then, up to the last step.
    """

    agent: Agent
    env: Env
    seeds: tuple[int, ...]
    total_steps: int
    _states: TrainState
    steps_by_seed: np.ndarray
    compile_seconds: float = 0.0
    train_seconds: float = 0.0
    returns: np.ndarray | None = None
    failures: dict[int, str] = dataclasses.field(default_factory=dict)
    log: list[dict[str, Any]] = dataclasses.field(default_factory=list)

    def __repr__(self) -> str:
        score = "" if self.returns is None else f", return {self.mean_return()}"
        failed = f", {len(self.failures)} failed" if self.failures else ""
        return (
            f"Run({type(self.agent).__name__} on {self.env.name}, "
            f"{len(self.seeds)} × {self.steps:,} steps{score}{failed})"
        )

    @property
    def steps(self) -> int:
        """The steps that every seed has run. Only Monte Carlo seeds can have run more."""
        return int(self.steps_by_seed.min())

    @property
    def healthy(self) -> np.ndarray:
        """Which seeds have not failed, `[seeds]`."""
        return ~np.isin(self.seeds, list(self.failures))

    @property
    def metrics(self) -> dict[str, np.ndarray]:
        """The log by name: `step` is `[rows]` and every other metric `[seeds, rows]`.

        A value is NaN where no episode ended in the period, and after a seed has failed.
        """
        names = self.log[0] if self.log else ()
        return {name: np.stack([row[name] for row in self.log], axis=-1) for name in names}

    @property
    def steps_per_second(self) -> float:
        """Environment steps a second over all seeds, compilation apart."""
        return float(self.steps_by_seed.sum()) / self.train_seconds if self.steps else 0.0

    def mean_return(self) -> Interval:
        """The mean of `returns` over the healthy seeds, with its 95% interval."""
        if self.returns is None:
            raise UsageError(
                "the run has not been evaluated; train with eval_episodes of 1 or more"
            )
        return mean_interval(self.returns[self.healthy])

    def policy(self, index: int = 0) -> Policy:
        """The policy of the seed at `index` in `seeds`."""
        index = self._position(index)
        if not self.healthy[index]:
            raise NonFiniteError(self.failures[self.seeds[index]])
        return Policy(self.agent, _one_seed(core.policy(self.agent, self._states).state, index))

    def state(self, index: int = 0) -> TrainState:
        """A copy of the train state of the seed at `index` in `seeds`, for `jaxrl.step`."""
        return _one_seed(self._states, self._position(index))

    def _position(self, index: int) -> int:
        if not -len(self.seeds) <= index < len(self.seeds):
            raise IndexError(f"index {index} is not a position among {len(self.seeds)} seeds")
        return index % len(self.seeds)


def _one_seed(states: TrainState, index: int) -> TrainState:
    """By way of the host, so that nothing compiles and the copy is tied to no device."""

    def take(leaf: jax.Array) -> jax.Array:
        if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            data = take(jax.random.key_data(leaf))
            return jax.random.wrap_key_data(data, impl=jax.random.key_impl(leaf))
        return jax.device_put(np.array(np.asarray(leaf)[index]))

    if states.clock.per_seed:
        return jax.tree.map(take, states)
    clock = jax.tree.map(lambda leaf: jax.device_put(np.array(leaf)), states.clock)
    return jax.tree.map(take, states.replace(clock=None)).replace(clock=clock)
