"""Networks that put a head on a torso. Each takes a batch of observations `[B, ...]`."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl.blocks import Categorical, Gaussian
from jaxrl.networks.linear import Linear

# A policy starts close to uniform, or to a mean of 0.
_POLICY_GAIN = 0.01


def _head(features: Array, outputs: int, name: str, gain: float = 1.0) -> Array:
    return Linear(outputs, gain, name=name)(features.reshape(len(features), -1).T).T


class ValueNetwork(nn.Module):
    """V(s), `[B]`."""

    torso: nn.Module

    @nn.compact
    def __call__(self, obs: Array) -> Array:
        return _head(self.torso(obs), 1, "value")[:, 0]


class QNetwork(nn.Module):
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
        q = _head(features, self.quantiles * self.actions, "q")
        q = q.reshape(len(obs), self.quantiles, self.actions)
        if self.dueling:
            q += _head(features, self.quantiles, "value")[..., None] - q.mean(-1, keepdims=True)
        return q


class SoftmaxPolicy(nn.Module):
    """A `Categorical` over `actions` choices."""

    torso: nn.Module
    actions: int

    @nn.compact
    def __call__(self, obs: Array) -> Categorical:
        return Categorical(_head(self.torso(obs), self.actions, "logits", _POLICY_GAIN))


class GaussianPolicy(nn.Module):
    """A `Gaussian` over `[B, dimensions]` with σ = `std` × a learned factor that starts at 1."""

    torso: nn.Module
    dimensions: int
    std: ArrayLike = 1.0

    @nn.compact
    def __call__(self, obs: Array) -> Gaussian:
        mean = _head(self.torso(obs), self.dimensions, "mean", _POLICY_GAIN)
        log_factor = self.param("log_std", nn.initializers.zeros, self.dimensions, jnp.float32)
        return Gaussian(mean, jnp.log(self.std) + log_factor)
