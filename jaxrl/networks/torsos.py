"""Torsos turn a batch of observations `[B, ...]` into features `[B, F]`."""

import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.networks.linear import Linear

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "elu": jax.nn.elu,
    "gelu": jax.nn.gelu,
    "swish": jax.nn.swish,
}


class MLP(nn.Module):
    """Dense layers of the widths in `hidden`. With none, the flattened observation itself."""

    hidden: tuple[int, ...] = (64, 64)
    activation: str = "tanh"

    @nn.compact
    def __call__(self, obs: Array) -> Array:
        features = obs.reshape(len(obs), -1).T
        for width in self.hidden:
            features = ACTIVATIONS[self.activation](Linear(width, math.sqrt(2))(features))
        return features.T
