"""Step counts that pass 2³¹ without 64-bit mode."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxrl.blocks import Cursor

_WORD = 2**32


class Count(struct.PyTreeNode):
    """A whole number below 2⁶⁴ in two uint32 words. `int(count)` reads it on the host."""

    high: Any
    low: Any

    @classmethod
    def of(cls, value: Any) -> Self:
        """From a Python int or a numpy array of them, or from a traced number below 2³²."""
        if isinstance(value, jax.Array):
            return cls(np.uint32(0), value.astype(jnp.uint32))
        return cls(np.uint32(value // _WORD), np.uint32(value % _WORD))

    def __int__(self) -> int:
        return int(self.high) * _WORD + int(self.low)

    def read(self) -> np.ndarray:
        """A batch of counts on the host, as int64."""
        return np.asarray(self.high, np.int64) * _WORD + np.asarray(self.low, np.int64)

    def __add__(self, amount: ArrayLike) -> Self:
        low = self.low + jnp.asarray(amount, jnp.uint32)
        return type(self)(self.high + (low < self.low), low)

    def __lt__(self, other: "Count") -> Array:
        return (self.high < other.high) | ((self.high == other.high) & (self.low < other.low))

    def __mod__(self, period: ArrayLike) -> Array:
        """The exact remainder, for a `period` of at most 2²⁴."""
        period = jnp.asarray(period).astype(jnp.uint32)
        rest = self.high % period
        for shift in (24, 16, 8, 0):  # A byte at a time, so that nothing overflows.
            rest = ((rest << 8) | ((self.low >> shift) & 0xFF)) % period
        return rest

    def as_float(self) -> Array:
        """The count rounded to float32."""
        return jnp.asarray(self.high, jnp.float32) * float(_WORD) + jnp.asarray(
            self.low, jnp.float32
        )


class Clock(struct.PyTreeNode):
    """The counts that all seeds of a batch share. See `jaxrl.axes`.

    `steps` are the environment steps given to `update` so far. Inside an agent's `update` they do
    not yet include the trajectory at hand. Rollouts of whole episodes differ in length, so with
    those the clock is `per_seed`.
    """

    steps: Count
    budget: Count
    cursor: Cursor
    per_seed: bool = struct.field(pytree_node=False, default=False)

    @property
    def progress(self) -> Array:
        """The share of the budget that is spent, from 0 to 1."""
        return jnp.minimum(self.steps.as_float() / self.budget.as_float(), 1.0)

    def reaches(self, step: ArrayLike, *, within: ArrayLike) -> Array:
        """Whether the count is at least `step` after `within` more steps."""
        return (self.steps + within).as_float() >= step

    def ticks(self, period: ArrayLike, *, within: ArrayLike) -> Array:
        """Whether the next `within` steps reach a multiple of `period`."""
        return self.steps % period + jnp.uint32(within) >= jnp.asarray(period).astype(jnp.uint32)
