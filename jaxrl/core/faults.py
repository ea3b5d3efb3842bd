"""The record of what first spoiled a seed, such as a NaN or an infinity."""

from typing import Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxrl.blocks import sum_over_shards, where
from jaxrl.core.clock import Count
from jaxrl.core.trajectory import Trajectory

_NONE, _ENVIRONMENT, _UNFINISHED, _UPDATE, _CAUSE_COUNT = range(5)
_CAUSES = {
    _ENVIRONMENT: "the environment gave a NaN or infinite observation or reward",
    _UNFINISHED: "a Monte Carlo agent met an episode that did not end within its time limit",
    _UPDATE: "the update gave a NaN or infinite result",
}


class Fault(struct.PyTreeNode):
    """Where a seed first went wrong, if it did. `bool(fault)` tells on the host.

    It is recorded at every step, since a look at the parameters now and then would miss an
    infinite observation that a tanh absorbs.
    """

    cause: Array
    step: Count

    @classmethod
    def none(cls) -> Self:
        """The record of a healthy seed."""
        return cls(jnp.int32(_NONE), Count.of(0))

    def __bool__(self) -> bool:
        return bool(self.cause != _NONE)

    def __str__(self) -> str:
        return f"{_CAUSES[int(self.cause)]} at step {int(self.step):,}" if self else "no fault"

    def record(
        self, start: Count, trajectory: Trajectory, metrics: dict[str, Array], axis_name: str | None
    ) -> Self:
        """Look at a trajectory that follows step `start`, and at its update's `metrics`."""
        steps, emitted = trajectory.fold(_look, (jnp.int32(0), jnp.bool_(False)))
        learned = jnp.isfinite(jnp.array([*metrics.values()], jnp.float32)).all()
        cause = jnp.where(learned, _NONE, _UPDATE)
        if (valid := trajectory.valid) is not None:
            last = valid & ~jnp.roll(valid, -1, axis=0).at[-1].set(False)
            cause = jnp.where((last & ~trajectory.ended).any(), _UNFINISHED, cause)
        cause = jnp.where(emitted, _ENVIRONMENT, cause).astype(jnp.int32)
        if axis_name is not None:
            cause, steps = _first_of_all_shards(cause, steps, trajectory, axis_name)
        return where(self.cause == _NONE, type(self)(cause, start + steps), self)


def _first_of_all_shards(
    cause: Array, steps: Array, trajectory: Trajectory, axis_name: str
) -> tuple[Array, Array]:
    """An environment's fault comes first, since it spoils the update of every shard."""
    first = jax.lax.pmin(jnp.where(cause == _NONE, _CAUSE_COUNT, cause), axis_name) % _CAUSE_COUNT
    whole = sum_over_shards(trajectory.steps, axis_name)
    steps = jnp.minimum(steps * jax.lax.axis_size(axis_name), whole)
    return first, jax.lax.pmin(jnp.where(cause == first, steps, whole), axis_name)


def _look(seen: tuple[Array, Array], part: Trajectory) -> tuple[Array, Array]:
    """Count steps up to the first time at which a number is not finite, and note if one is."""
    (steps, spoiled), (length, num_envs) = seen, part.reward.shape
    leaves = jax.tree.leaves((part.obs, part.next_obs, part.reward))
    emitted = [leaf for leaf in leaves if jnp.issubdtype(leaf.dtype, jnp.floating)]
    finite = jnp.isfinite(jnp.concatenate([x.reshape(length, -1) for x in emitted], axis=1))
    time = jnp.arange(length, dtype=jnp.int32)[:, None]
    first_bad = jnp.where(finite, length, time).min()
    taken = jnp.minimum(first_bad + 1, length) * num_envs
    if part.valid is not None:
        taken = (part.valid & (time <= first_bad)).sum(dtype=jnp.int32)
    return steps + jnp.where(spoiled, 0, taken), spoiled | (first_bad < length)
