"""What an environment observes and accepts: all that an agent knows of it."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxrl.blocks import Noise


class Discrete(struct.PyTreeNode):
    """One of the integers 0 … `n` − 1."""

    n: int = struct.field(pytree_node=False)

    def __str__(self) -> str:
        return f"Discrete({self.n})"

    @property
    def spec(self) -> jax.ShapeDtypeStruct:
        """The shape and dtype of an element."""
        return jax.ShapeDtypeStruct((), jnp.int32)

    agent_spec = spec

    def features(self, obs: Array) -> Array:
        """Observations `[...]` as one-hot float32 `[..., n]`."""
        return jax.nn.one_hot(obs, self.n, dtype=jnp.float32)

    def noise(self, key: Array, batch: tuple[int, ...]) -> Noise:
        """The standard noise that samples a `batch` of actions."""
        return Noise(jax.random.gumbel(key, (*batch, self.n), jnp.float32))

    def scale(self, action: Array) -> Array:
        """An agent's action in the environment's units, which here are the same."""
        return action

    def clip(self, action: Array) -> Array:
        """The action as it is: an agent can only choose valid ones."""
        return action


class Box(struct.PyTreeNode):
    """Arrays of one shape and dtype, between `low` and `high`, which may be infinite.

    An agent's action is a flat float32 vector in which −1 and 1 stand for the bounds.
    """

    shape: tuple[int, ...] = struct.field(pytree_node=False)
    dtype: Any = struct.field(pytree_node=False, default=jnp.float32)
    low: Any = None
    high: Any = None

    def __str__(self) -> str:
        return f"Box{list(self.shape)}"

    @property
    def size(self) -> int:
        """How many numbers an element holds."""
        return math.prod(self.shape)

    @property
    def bounded(self) -> bool:
        """Whether every bound is finite. Traced bounds are taken to be."""
        return all(
            isinstance(bound, jax.core.Tracer) or (bound is not None and np.isfinite(bound).all())
            for bound in (self.low, self.high)
        )

    @property
    def spec(self) -> jax.ShapeDtypeStruct:
        """The shape and dtype of an element."""
        return jax.ShapeDtypeStruct(self.shape, self.dtype)

    @property
    def agent_spec(self) -> jax.ShapeDtypeStruct:
        """The shape and dtype of an agent's action."""
        return jax.ShapeDtypeStruct((self.size,), jnp.float32)

    def features(self, obs: Array) -> Array:
        """Observations as float32."""
        return obs.astype(jnp.float32)

    def noise(self, key: Array, batch: tuple[int, ...]) -> Noise:
        """The standard noise that samples a `batch` of actions."""
        return Noise(jax.random.normal(key, (*batch, self.size), jnp.float32))

    def scale(self, action: Array) -> Array:
        """An agent's action `[..., size]` in the environment's units, `[..., *shape]`.

        A dimension that lacks a bound is only clipped.
        """
        action = action.reshape(action.shape[:-1] + self.shape)
        if self.low is not None and self.high is not None:
            bounded = jnp.isfinite(self.low) & jnp.isfinite(self.high)
            low, high = jnp.where(bounded, self.low, -1.0), jnp.where(bounded, self.high, 1.0)
            action = (low + high) / 2 + (high - low) / 2 * action
        return self.clip(action)

    def limit(self, action: Array) -> Array:
        """An agent's action `[..., size]`, held within ±1 where it has both bounds."""
        if self.low is None or self.high is None:
            return action
        bounded = jnp.broadcast_to(jnp.isfinite(self.low) & jnp.isfinite(self.high), self.shape)
        return jnp.where(bounded.ravel(), jnp.clip(action, -1, 1), action)

    def clip(self, action: Array) -> Array:
        """An action in the environment's units, held within the bounds."""
        return jnp.clip(action, self.low, self.high)


Space = Discrete | Box


class Spaces(struct.PyTreeNode):
    """An environment's observation and action spaces."""

    observation: Space
    action: Space

    def __str__(self) -> str:
        return f"observations {self.observation} and actions {self.action}"
