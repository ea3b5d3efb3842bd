"""The train state: everything that changes during a run."""

import dataclasses
from typing import Any

from flax import struct
from jax import Array

from jaxrl.blocks import Moments, sum_over_shards
from jaxrl.core.clock import Clock
from jaxrl.core.faults import Fault
from jaxrl.core.trajectory import Trajectory
from jaxrl.envs import Spaces


class Episodes(struct.PyTreeNode):
    """The episodes under way, one in each environment, `[N, ...]`."""

    env_state: Any
    obs: Any
    carry: Any
    totals: Array  # `[N, 2]`: the return and the length so far


class Normalizers(struct.PyTreeNode):
    """Running statistics of the observations, and of the discounted return so far."""

    obs: Any  # In the form of an observation: `Moments`, or None for a part that needs none.
    returns: Moments
    discounted_return: Array


class TrainState(struct.PyTreeNode):
    """One seed. It holds no settings, and a step keeps its structure, shapes and dtypes.

    Attributes:
        params: The parameters that the policy needs.
        learner: What else the agent keeps: optimiser state, target network, replay.
        normalizers: Statistics for observation and reward normalisation.
        episodes: The environments, or None if the trajectories come from elsewhere.
        spaces: The spaces of the environment that ran last.
        key: The source of all further randomness.
        clock: Step counts and the replay cursor.
        fault: What first went wrong, such as a NaN or an infinity.
        recent_episode: `[2]`, the latest `episode_return` and `episode_length` metrics.
        axis_name: The mapped axis that a data-parallel update reduces over, if any.
    """

    params: Any
    learner: Any
    normalizers: Normalizers
    episodes: Episodes | None
    spaces: Spaces
    key: Array
    clock: Clock
    fault: Fault
    recent_episode: Array
    axis_name: str | None = struct.field(pytree_node=False, default=None)

    @property
    def whole_episodes(self) -> bool:
        """Whether the state was made for an agent that learns from whole episodes."""
        return self.clock.per_seed

    def steps_in(self, trajectory: Trajectory) -> Any:
        """The environment steps that `trajectory` adds to the clock, over all shards."""
        return sum_over_shards(trajectory.steps, self.axis_name)


def axes(like: Any = None) -> TrainState:
    """`in_axes` and `out_axes` for `jax.vmap` that batch everything but the clock.

    Seeds that share a clock count once and write their replay in step. Plain `vmap` gives the same
    results. `like` is a state, batched or not, or its agent. It may be left out, except with an
    `axis_name` or for Monte Carlo agents, whose seeds each keep a clock.
    """
    fields: dict[str, Any] = {field.name: 0 for field in dataclasses.fields(TrainState)}
    clock = 0 if getattr(like, "whole_episodes", False) else None
    fields.update(clock=clock, axis_name=getattr(like, "axis_name", None))
    return TrainState(**fields)
