"""Distributions over actions, batched over leading axes.

`sample` takes a key, or a `Noise` drawn ahead: one large draw before a loop is much cheaper than
a small one on each step.
"""

import math
from typing import Any, Protocol, Self

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

# The Q or the logit of a masked action. It is finite, so that a probability of 0 cancels it.
RULED_OUT = -1e30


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


def restrict(values: Array, mask: Array | None) -> Array:
    """`values` `[..., actions]`, with those that `mask` forbids `RULED_OUT`.

    A mask that allows nothing, as after the last move of a game, forbids nothing.
    """
    if mask is None:
        return values
    return jnp.where(mask | ~mask.any(-1, keepdims=True), values, RULED_OUT)


class Categorical(struct.PyTreeNode):
    """The softmax of `logits` `[..., actions]`. A logit of −inf rules its action out."""

    logits: Array

    def sample(self, key: Array | Noise) -> Array:
        """A random action, `[...]`."""
        noise = key.values if isinstance(key, Noise) else jax.random.gumbel(key, self.logits.shape)
        return jnp.argmax(self.logits + noise, axis=-1)

    def mode(self) -> Array:
        """The greedy action, `[...]`."""
        return jnp.argmax(self.logits, axis=-1)

    def log_prob(self, action: Array) -> Array:
        """log π(`action`) in nats, `[...]`."""
        return select(jax.nn.log_softmax(self.logits), action)

    def entropy(self) -> Array:
        """In nats, `[...]`."""
        log_probs = jax.nn.log_softmax(self.logits)
        return -(jnp.exp(log_probs) * jnp.where(jnp.isneginf(log_probs), 0.0, log_probs)).sum(-1)

    def probs(self) -> Array:
        """π(a), `[..., actions]`."""
        return jax.nn.softmax(self.logits)

    def kl(self, other: Self) -> Array:
        """KL(self‖other) in nats, one per batch entry."""
        mine, theirs = jax.nn.log_softmax(self.logits), jax.nn.log_softmax(other.logits)
        terms = jnp.exp(mine) * jnp.where(jnp.isneginf(mine), 0.0, mine - theirs)
        # What is added sums to 0, but makes the gradient exactly 0 where the two are equal.
        return (terms + (jnp.exp(theirs) - jnp.exp(mine))).sum(-1)


class MultiCategorical(struct.PyTreeNode):
    """Independent choices among `sizes` options, whose `logits` `[..., Σ sizes]` lie side by side.

    An action is `[..., choices]`, and the noise that samples one `[..., choices, max(sizes)]`.
    """

    logits: Array
    sizes: tuple[int, ...] = struct.field(pytree_node=False)

    def sample(self, key: Array | Noise) -> Array:
        """A random action, `[..., choices]`."""
        return self._each().sample(key)

    def mode(self) -> Array:
        """The greedy action, `[..., choices]`."""
        return self._each().mode()

    def log_prob(self, action: Array) -> Array:
        """log π(`action`) in nats, `[...]`."""
        return self._each().log_prob(action).sum(-1)

    def entropy(self) -> Array:
        """In nats, `[...]`."""
        return self._each().entropy().sum(-1)

    def kl(self, other: Self) -> Array:
        """KL(self‖other) in nats, one per batch entry."""
        return self._each().kl(other._each()).sum(-1)

    def _each(self) -> Categorical:
        sizes, options = np.array(self.sizes)[:, None], np.arange(max(self.sizes))
        columns = sizes.cumsum(0) - sizes + np.minimum(options, sizes - 1)
        return Categorical(jnp.where(options < sizes, self.logits[..., columns], -jnp.inf))


class Gaussian(struct.PyTreeNode):
    """Independent normals with `mean` `[..., dimensions]`; `log_std` broadcasts against it.

    `features` `[..., F]` are the network's last hidden layer, for `StateDependentNoise`.
    """

    mean: Array
    log_std: Array
    features: Any = None

    def sample(self, key: Array | Noise) -> Array:
        """A random action, `[..., dimensions]`."""
        noise = key.values if isinstance(key, Noise) else jax.random.normal(key, self.mean.shape)
        return self.mean + jnp.exp(self.log_std) * noise

    def mode(self) -> Array:
        """The greedy action, `[..., dimensions]`."""
        return self.mean

    def log_prob(self, action: Array) -> Array:
        """log π(`action`) in nats, `[...]`."""
        chex.assert_equal_shape([self.mean, action])
        standard = (action - self.mean) * jnp.exp(-self.log_std)
        return -(0.5 * standard**2 + self.log_std + 0.5 * math.log(2 * math.pi)).sum(-1)

    def entropy(self) -> Array:
        """In nats, `[...]`."""
        log_std = jnp.broadcast_to(self.log_std, self.mean.shape)
        return (log_std + 0.5 * math.log(2 * math.pi * math.e)).sum(-1)

    def kl(self, other: Self) -> Array:
        """KL(self‖other) in nats, one per batch entry."""
        shift = (self.mean - other.mean) * jnp.exp(-other.log_std)
        log_ratio = self.log_std - other.log_std
        return (0.5 * (shift**2 + jnp.expm1(2 * log_ratio)) - log_ratio).sum(-1)


class SquashedGaussian(Gaussian):
    """tanh of a `Gaussian`, so that every action lies within ±1 (Haarnoja et al. 2018)."""

    def sample(self, key: Array | Noise) -> Array:
        """A random action within ±1, `[..., dimensions]`."""
        return jnp.tanh(super().sample(key))

    def mode(self) -> Array:
        """tanh of the mean."""
        return jnp.tanh(self.mean)

    def log_prob(self, action: Array) -> Array:
        """Finite at the bounds, but exact only where float32 can still undo the tanh."""
        inside = 1 - jnp.finfo(action.dtype).epsneg
        return self.log_prob_before_tanh(jnp.arctanh(jnp.clip(action, -inside, inside)))

    def log_prob_before_tanh(self, unsquashed: Array) -> Array:
        """log π(tanh(`unsquashed`)), exact however far out that lies."""
        return super().log_prob(unsquashed) - _log_tanh_slope(unsquashed).sum(-1)

    def sample_with_log_prob(self, key: Array | Noise) -> tuple[Array, Array]:
        """An action and its exact log π, both differentiable in the parameters."""
        unsquashed = super().sample(key)
        return jnp.tanh(unsquashed), self.log_prob_before_tanh(unsquashed)

    def entropy(self) -> Array:
        """By Gauss-Hermite quadrature, since there is no closed form."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(32)
        points = self.mean[..., None] + jnp.exp(self.log_std)[..., None] * nodes
        return super().entropy() + (_log_tanh_slope(points) * weights / weights.sum()).sum((-2, -1))


def _log_tanh_slope(value: Array) -> Array:
    """log(1 − tanh²), without the cancellation."""
    return 2 * (math.log(2) - value - jax.nn.softplus(-2 * value))
