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
    layer_norm: bool = False
    bias_spread: float = 0.0

    @nn.compact
    def __call__(self, obs: Array) -> Array:
        features = obs.reshape(len(obs), -1).T
        for width in self.hidden:
            features = Linear(width, math.sqrt(2), bias_spread=self.bias_spread)(features)
            if self.layer_norm:
                features = nn.LayerNorm(reduction_axes=0, feature_axes=0)(features)
            features = ACTIVATIONS[self.activation](features)
        return features.T
