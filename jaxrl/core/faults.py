"""The record of a seed's first NaN or infinity."""

from typing import Self

import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxrl.blocks import where
from jaxrl.core.clock import Count
from jaxrl.core.trajectory import Trajectory

_NONE, _ENVIRONMENT, _UPDATE = range(3)
_CAUSES = {
    _ENVIRONMENT: "the environment gave a NaN or infinite observation or reward",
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

    def record(self, start: Count, trajectory: Trajectory, metrics: dict[str, Array]) -> Self:
        """Look at a trajectory that follows step `start`, and at its update's `metrics`."""
        length, num_envs = trajectory.reward.shape
        emitted = (trajectory.obs, trajectory.next_obs, trajectory.reward)
        finite = jnp.isfinite(jnp.concatenate([x.reshape(length, -1) for x in emitted], axis=1))
        first_bad = jnp.where(finite, length, jnp.arange(length)[:, None]).min()
        learned = jnp.isfinite(jnp.array([*metrics.values()], jnp.float32)).all()
        cause = jnp.where(first_bad < length, _ENVIRONMENT, jnp.where(learned, _NONE, _UPDATE))
        step = start + jnp.minimum(first_bad + 1, length) * num_envs
        return where(self.cause == _NONE, type(self)(cause.astype(jnp.int32), step), self)
