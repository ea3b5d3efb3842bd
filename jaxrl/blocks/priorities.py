"""Sampling in proportion to priority (Schaul et al. 2016)."""

from typing import Self

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

# A wide tree is shallow, so a draw or a write takes few gathers.
_FANOUT = 16


class Priorities(struct.PyTreeNode):
    """A sum tree over slots, which holds priorityᵅ, and the largest priority so far.

    `levels` runs from the slots to the root, each `[nodes, fanout]`. A parent is always summed
    anew from its children, so rounding errors do not build up.
    """

    levels: tuple[Array, ...]
    largest: Array

    @classmethod
    def empty(cls, capacity: int) -> Self:
        """`capacity` slots, none of which can be drawn yet."""
        levels: list[Array] = []
        while not levels or capacity > 1:
            capacity = -(-capacity // _FANOUT)
            levels.append(jnp.zeros((capacity, _FANOUT), jnp.float32))
        return cls(tuple(levels), jnp.float32(1))

    def add(self, slots: Array, *, alpha: ArrayLike) -> Self:
        """Give new items in `slots` `[B]` the largest priority so far."""
        return self.set(slots, jnp.full(slots.shape, self.largest), alpha=alpha)

    def set(self, slots: Array, priority: Array, *, alpha: ArrayLike) -> Self:
        """Set the positive `priority` `[B]` of `slots` `[B]`."""
        chex.assert_equal_shape([slots, priority])
        priority = jax.lax.stop_gradient(priority)
        mass, levels = priority**alpha, []
        for level in self.levels:
            slots, child = slots // _FANOUT, slots % _FANOUT
            levels.append(level.at[slots, child].set(mass, mode="promise_in_bounds"))
            mass = _children(levels[-1], slots).sum(-1)
        return type(self)(tuple(levels), jnp.maximum(self.largest, priority.max()))

    def draw(
        self, uniform: Array, *, beta: ArrayLike, axis_name: str | None = None
    ) -> tuple[Array, Array]:
        """Slots `[B]` with P(i) ∝ priorityᵅ, and their importance weights P(i)⁻ᵝ `[B]`.

        `uniform` `[len(levels), B]` lies in [0, 1): one number a level, since one float32 cannot
        tell millions of slots apart. The weights are scaled so that the batch's largest is 1.
        Shards along `axis_name` each draw `B` from their own slots, and the weights allow for that.
        """
        chex.assert_shape(uniform, (len(self.levels), None))
        slots = jnp.zeros(uniform.shape[1], jnp.int32)
        order = jnp.arange(_FANOUT, dtype=jnp.int32)
        for level, share in zip(reversed(self.levels), uniform, strict=True):
            masses = _children(level, slots)
            before = jnp.matmul(masses, order[:, None] < order, precision="highest")
            point = share[:, None] * masses.sum(-1, keepdims=True)
            # Whatever the rounding, only a child that has mass can be chosen.
            child = jnp.where((masses > 0) & (before <= point), order, 0).max(-1)
            slots = slots * _FANOUT + child
        mass = jnp.where(child[:, None] == order, masses, 0.0).sum(-1)
        if axis_name is None:
            return slots, (mass.min() / mass) ** beta
        chance = jax.lax.stop_gradient(mass / self.levels[-1].sum())
        return slots, (jax.lax.pmin(chance.min(), axis_name) / chance) ** beta


def _children(level: Array, nodes: Array) -> Array:
    return level.at[nodes].get(mode="promise_in_bounds")
