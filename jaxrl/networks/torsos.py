"""Torsos turn a batch of observations `[B, ...]`, or a dict of those, into features `[B, F]`."""

import functools
import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl.errors import UsageError, unknown_name
from jaxrl.networks.convolution import Convolutions, image_size
from jaxrl.networks.linear import LayerNorm, Linear

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "elu": jax.nn.elu,
    "gelu": jax.nn.gelu,
    "swish": jax.nn.swish,
}


class MLP(nn.Module):
    """Dense layers of the widths in `hidden`, from observations `[B, ...]` to `[B, hidden[-1]]`.

    The parts of a dict go side by side. With `convolve`, images go through `Convolutions` first.
    """

    hidden: tuple[int, ...] = (64, 64)
    activation: str = "tanh"
    layer_norm: bool = False
    bias_spread: float = 0.0
    convolve: bool = False

    @nn.compact
    def __call__(self, obs: Any) -> Array:
        parts = [
            Convolutions(self.layer_norm)(part)
            if self.convolve and image_size(part.shape[1:])
            else part.reshape(len(part), -1)
            for part in jax.tree.leaves(obs)
        ]
        features = jnp.concatenate(parts, axis=1).T
        for width in self.hidden:
            features = Linear(width, math.sqrt(2), bias_spread=self.bias_spread)(features)
            if self.layer_norm:
                features = LayerNorm()(features)
            features = ACTIVATIONS[self.activation](features)
        return features.T


class InBfloat16(nn.Module):
    """A `torso` that computes in bfloat16, and keeps its float32 parameters, inputs and outputs."""

    torso: nn.Module

    def setup(self) -> None:
        nn.share_scope(self, self.torso)  # So that either precision can use the same parameters.

    def __call__(self, obs: Any) -> Array:
        if self.is_initializing():
            return self.torso(obs)
        rounded = functools.partial(optax.tree.cast, dtype=jnp.bfloat16)
        torso, variables = self.torso.unbind()
        features: Any = torso.apply(rounded(variables), rounded(obs))
        return features.astype(jnp.float32)


class Without(nn.Module):
    """A `torso` that does not get these `keys` of the observation."""

    torso: nn.Module
    keys: tuple[str, ...]

    def __call__(self, obs: Any) -> Array:
        if not isinstance(obs, dict):
            raise UsageError("critic_only needs observations that are dicts")
        for key in set(self.keys) - obs.keys():
            raise unknown_name("part of the observation", key, obs)
        if not obs.keys() - set(self.keys):
            raise UsageError("critic_only leaves the actor nothing to see")
        return self.torso({key: part for key, part in obs.items() if key not in self.keys})
