"""Networks that put a head on a torso. Each takes a batch of observations `[B, ...]`."""

import math
from collections.abc import Callable
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl.blocks import Categorical, Gaussian, MultiCategorical, SquashedGaussian
from jaxrl.networks.linear import Linear

StdKind = Literal["learned", "fixed", "state"]

# A policy starts close to uniform, or to a mean of 0.
_POLICY_GAIN = 0.01
_LEAST_STD_FACTOR = 1e-4


class _Network(nn.Module, kw_only=True):
    """Without a `bias`, a head on one-hot features is a table: no two states share a weight."""

    bias: bool = True

    @nn.nowrap
    def head(self, features: Array, outputs: int, name: str, gain: float = 1.0) -> Array:
        return Linear(outputs, gain, self.bias, name=name)(_rows(features).T).T


def _rows(batch: Array) -> Array:
    return batch.reshape(len(batch), -1)


class ValueNetwork(_Network):
    """V(s), `[B]`."""

    torso: nn.Module

    @nn.compact
    def __call__(self, obs: Array) -> Array:
        return self.head(self.torso(obs), 1, "value")[:, 0]


class QNetwork(_Network):
    """`quantiles` estimates of Q(s, ·), `[B, quantiles, actions]`; their mean is Q.

    The dueling form is V(s) + A(s, a) − meanₐ A(s, a) (Wang et al. 2016).
    """

    torso: nn.Module
    actions: int
    quantiles: int = 1
    dueling: bool = False

    @nn.compact
    def __call__(self, obs: Array) -> Array:
        features = self.torso(obs)
        q = self.head(features, self.quantiles * self.actions, "q")
        q = q.reshape(len(q), self.quantiles, self.actions)
        if self.dueling:
            q += self.head(features, self.quantiles, "value")[..., None] - q.mean(-1, keepdims=True)
        return q


class ActionValueNetwork(_Network):
    """Q(s, a), `[B]`, for actions `[B, dimensions]`.

    The `torso` sees the action beside the observation, or beside an `encoder`'s features of it.
    """

    torso: nn.Module
    encoder: nn.Module | None = None

    @nn.compact
    def __call__(self, obs: Array, action: Array) -> Array:
        features = _rows(obs if self.encoder is None else self.encoder(obs))
        return self.head(self.torso(jnp.concatenate([features, action], axis=1)), 1, "q")[:, 0]


class SoftmaxPolicy(_Network):
    """A `Categorical` with logits `[B, actions]` or, for a tuple of them, a `MultiCategorical`."""

    torso: nn.Module
    actions: int | tuple[int, ...]

    @nn.compact
    def __call__(self, obs: Any) -> Categorical | MultiCategorical:
        if isinstance(self.actions, tuple):
            logits = self.head(self.torso(obs), sum(self.actions), "logits", _POLICY_GAIN)
            return MultiCategorical(logits, self.actions)
        return Categorical(self.head(self.torso(obs), self.actions, "logits", _POLICY_GAIN))


class LinearSoftmaxPolicy(nn.Module):
    """π(a|s) ∝ exp(θᵀφ(s, a)). `features` maps observations to φ, `[B, actions, F]`."""

    features: Callable[[Array], Array]

    @nn.compact
    def __call__(self, obs: Array) -> Categorical:
        phi = self.features(obs)
        theta = self.param("theta", nn.initializers.zeros, phi.shape[-1], jnp.float32)
        return Categorical(phi @ theta)


class GaussianPolicy(_Network):
    """A `Gaussian` over `[B, dimensions]`, or a `SquashedGaussian`, whose σ starts at `std`.

    By `std_kind`, σ then has a learned factor, stays fixed, or follows a softplus head.
    """

    torso: nn.Module
    dimensions: int
    std: ArrayLike = 1.0
    std_kind: StdKind = "learned"
    squash: bool = False

    @nn.compact
    def __call__(self, obs: Array) -> Gaussian:
        features = _rows(self.torso(obs))
        mean = self.head(features, self.dimensions, "mean", _POLICY_GAIN)
        log_std = jnp.full(mean.shape, jnp.log(self.std))
        if self.std_kind == "learned":
            log_std += self.param("log_std", nn.initializers.zeros, self.dimensions, jnp.float32)
        elif self.std_kind == "state":
            factor = jax.nn.softplus(self.head(features, self.dimensions, "std", _POLICY_GAIN))
            log_std += jnp.log(factor / math.log(2) + _LEAST_STD_FACTOR)
        kind = SquashedGaussian if self.squash else Gaussian
        return kind(mean, log_std, jax.lax.stop_gradient(features))


class DeterministicPolicy(_Network):
    """One action within ±1 for each observation, `[B, dimensions]`."""

    torso: nn.Module
    dimensions: int

    @nn.compact
    def __call__(self, obs: Array) -> Array:
        return jnp.tanh(self.head(self.torso(obs), self.dimensions, "action", _POLICY_GAIN))
