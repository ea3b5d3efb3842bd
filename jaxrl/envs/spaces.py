"""What an environment observes and accepts: all that an agent knows of it."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxrl.blocks import Noise
from jaxrl.networks import image_size

# An observation that is a dict says under this key which discrete actions are allowed.
MASK = "action_mask"


class Space(struct.PyTreeNode):
    """The base of the spaces. All but `Dict` hold one array, and can also be actions."""

    @property
    def spec(self) -> Any:
        """The shape and dtype of an element."""
        raise NotImplementedError

    @property
    def agent_spec(self) -> jax.ShapeDtypeStruct:
        """The shape and dtype of an agent's action."""
        return self.spec

    @property
    def moments_shape(self) -> tuple[int, ...] | None:
        """The shape of the statistics that standardise an observation; None if none do."""
        return None

    def map(self, change: Callable[..., Any], *trees: Any) -> Any:
        """`change(space, *arrays)` for each array of an element, in the form of an element."""
        return change(self, *trees)

    def features(self, obs: Any) -> Any:
        """Observations `[..., *shape]` as float32 for a network."""
        raise NotImplementedError

    def noise(self, key: Array, batch: tuple[int, ...]) -> Noise:
        """The standard noise that samples a `batch` of actions."""
        raise NotImplementedError

    def scale(self, action: Array) -> Array:
        """An agent's action in the environment's units."""
        raise NotImplementedError

    def clip(self, action: Array) -> Array:
        """An action in the environment's units, held within any bounds."""
        return action


class Discrete(Space):
    """One of `n` integers from `start` on. An agent's action counts from 0."""

    n: int = struct.field(pytree_node=False)
    start: int = struct.field(pytree_node=False, default=0)

    def __str__(self) -> str:
        return f"Discrete({self.n})"

    @property
    def spec(self) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((), jnp.int32)

    def features(self, obs: Array) -> Array:
        """One-hot, `[..., n]`."""
        return jax.nn.one_hot(obs - self.start if self.start else obs, self.n, dtype=jnp.float32)

    def noise(self, key: Array, batch: tuple[int, ...]) -> Noise:
        return Noise(jax.random.gumbel(key, (*batch, self.n), jnp.float32))

    def scale(self, action: Array) -> Array:
        return action + self.start if self.start else action


class MultiDiscrete(Space):
    """Several choices at once, with `nvec` options each, from `start` on.

    An agent's action is a flat vector of indices from 0.
    """

    nvec: Any = struct.field(pytree_node=False)
    start: Any = struct.field(pytree_node=False, default=0)

    def __post_init__(self) -> None:
        vars(self).update(nvec=_hashable(self.nvec), start=_hashable(self.start))

    def __str__(self) -> str:
        return f"MultiDiscrete({np.array(self.nvec).tolist()})"

    @property
    def sizes(self) -> tuple[int, ...]:
        """`nvec`, flat."""
        return tuple(np.ravel(self.nvec).tolist())

    @property
    def spec(self) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(np.shape(self.nvec), jnp.int32)

    @property
    def agent_spec(self) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((len(self.sizes),), jnp.int32)

    def features(self, obs: Array) -> Array:
        """Each choice one-hot, side by side, `[..., Σ nvec]`."""
        flat = jax.lax.collapse(obs - np.int32(self.start), obs.ndim - np.ndim(self.nvec))
        options = np.concatenate([np.arange(size) for size in self.sizes])
        return (jnp.repeat(flat, np.array(self.sizes), axis=-1) == options).astype(jnp.float32)

    def noise(self, key: Array, batch: tuple[int, ...]) -> Noise:
        shape = (*batch, len(self.sizes), max(self.sizes))
        return Noise(jax.random.gumbel(key, shape, jnp.float32))

    def scale(self, action: Array) -> Array:
        return action.reshape(action.shape[:-1] + self.spec.shape) + np.int32(self.start)


def MultiBinary(shape: int | tuple[int, ...]) -> MultiDiscrete:
    """Switches that are each 0 or 1."""
    return MultiDiscrete(np.full(shape, 2))


class Box(Space):
    """Arrays of one shape and dtype, between `low` and `high`, which may be infinite.

    An agent's action is a flat float32 vector in which −1 and 1 stand for the bounds. With
    `stacked`, an observation's first axis holds the latest frames, oldest first.
    """

    shape: tuple[int, ...] = struct.field(pytree_node=False)
    dtype: Any = struct.field(pytree_node=False, default=jnp.float32)
    low: Any = None
    high: Any = None
    stacked: bool = struct.field(pytree_node=False, default=False)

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
        return jax.ShapeDtypeStruct(self.shape, self.dtype)

    @property
    def agent_spec(self) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((self.size,), jnp.float32)

    @property
    def moments_shape(self) -> tuple[int, ...] | None:
        """An image has one mean for all its pixels, or none if its dtype gives its range."""
        if not image_size(self.shape):
            return self.shape
        return None if np.dtype(self.dtype) in (np.uint8, np.bool_) else ()

    def features(self, obs: Array) -> Array:
        """The numbers as they are, except that an image in bytes runs from 0 to 1."""
        in_bytes = image_size(self.shape) and np.dtype(self.dtype) == np.uint8
        return obs.astype(jnp.float32) * (1 / 255) if in_bytes else obs.astype(jnp.float32)

    def noise(self, key: Array, batch: tuple[int, ...]) -> Noise:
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
        return jnp.clip(action, self.low, self.high)


class Dict(Space):
    """Observations made of `parts`: a dict of spaces, or a tuple of them."""

    parts: Any

    def __str__(self) -> str:
        if isinstance(self.parts, tuple):
            return f"({', '.join(map(str, self.parts))})"
        return "{" + ", ".join(f"{name}: {self.parts[name]}" for name in sorted(self.parts)) + "}"

    @property
    def spec(self) -> Any:
        return self.map(lambda part: part.spec)

    def map(self, change: Callable[..., Any], *trees: Any) -> Any:
        def part(name: Any) -> Any:
            return self.parts[name].map(change, *(tree[name] for tree in trees))

        if isinstance(self.parts, tuple):
            return tuple(map(part, range(len(self.parts))))
        return {name: part(name) for name in self.parts}

    def features(self, obs: Any) -> Any:
        """Those of each part."""
        return self.map(lambda part, array: part.features(array), obs)


class Spaces(struct.PyTreeNode):
    """An environment's observation and action spaces."""

    observation: Space
    action: Space

    def __str__(self) -> str:
        return f"observations {self.observation} and actions {self.action}"

    @property
    def part_names(self) -> list[str]:
        """The keys of an observation that is a dict."""
        parts = getattr(self.observation, "parts", None)
        return list(parts) if isinstance(parts, dict) else []


def _hashable(numbers: Any) -> Any:
    if isinstance(numbers, int | tuple):
        return numbers
    return tuple(map(_hashable, numbers)) if np.ndim(numbers) else int(numbers)
