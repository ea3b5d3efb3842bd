"""Distributions over actions, batched over leading axes.

`sample` takes a key, or a `Noise` drawn ahead: one large draw before a loop is much cheaper than
a small one on each step.
"""

import math
from typing import Protocol

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jax import Array


class Noise(struct.PyTreeNode):
    """Standard noise: Gumbel `[..., actions]` for a discrete choice, otherwise normal."""

    values: Array


class Distribution(Protocol):
    """What the core asks of a policy's output."""

    def sample(self, key: Array | Noise) -> Array:
        """A random action."""

    def mode(self) -> Array:
        """The greedy action."""

    def log_prob(self, action: Array) -> Array:
        """log π(action) in nats, one per batch entry."""

    def entropy(self) -> Array:
        """The entropy in nats, one per batch entry."""


def select(values: Array, action: Array) -> Array:
    """`values[..., action]` for `values` `[..., actions]`; `action` broadcasts to `[...]`."""
    chex.assert_rank(action, values.ndim - 1)
    # A gather's gradient is a scatter, which is slow; a mask fuses with its neighbours.
    return jnp.where(action[..., None] == jnp.arange(values.shape[-1]), values, 0.0).sum(-1)


class Categorical(struct.PyTreeNode):
    """The softmax of `logits` `[..., actions]`. A logit of −inf rules its action out."""

    logits: Array

    def sample(self, key: Array | Noise) -> Array:
        noise = key.values if isinstance(key, Noise) else jax.random.gumbel(key, self.logits.shape)
        return jnp.argmax(self.logits + noise, axis=-1)

    def mode(self) -> Array:
        return jnp.argmax(self.logits, axis=-1)

    def log_prob(self, action: Array) -> Array:
        return select(jax.nn.log_softmax(self.logits), action)

    def entropy(self) -> Array:
        log_probs = jax.nn.log_softmax(self.logits)
        return -(jnp.exp(log_probs) * jnp.where(jnp.isneginf(log_probs), 0.0, log_probs)).sum(-1)


class Gaussian(struct.PyTreeNode):
    """Independent normals with `mean` `[..., dimensions]`; `log_std` broadcasts against it."""

    mean: Array
    log_std: Array

    def sample(self, key: Array | Noise) -> Array:
        noise = key.values if isinstance(key, Noise) else jax.random.normal(key, self.mean.shape)
        return self.mean + jnp.exp(self.log_std) * noise

    def mode(self) -> Array:
        return self.mean

    def log_prob(self, action: Array) -> Array:
        chex.assert_equal_shape([self.mean, action])
        standard = (action - self.mean) * jnp.exp(-self.log_std)
        return -(0.5 * standard**2 + self.log_std + 0.5 * math.log(2 * math.pi)).sum(-1)

    def entropy(self) -> Array:
        log_std = jnp.broadcast_to(self.log_std, self.mean.shape)
        return (log_std + 0.5 * math.log(2 * math.pi * math.e)).sum(-1)
