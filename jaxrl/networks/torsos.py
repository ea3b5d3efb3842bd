"""Torsos turn a batch of observations `[B, ...]` into features `[B, F]`."""

import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "elu": jax.nn.elu,
    "gelu": jax.nn.gelu,
    "swish": jax.nn.swish,
}


class Linear(nn.Module):
    """A dense layer on features × batch, `[F, B]` → `[features, B]`.

    With the batch last, narrow layers still fill a CPU's vector registers. The kernel,
    `[features, F]`, starts orthogonal with the given `gain`.
    """

    features: int
    gain: float = 1.0

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        shape = (self.features, inputs.shape[0])
        orthogonal = nn.initializers.orthogonal(self.gain)
        # `self.param` would trace the initialiser again on every call, to check its shape.
        kernel = self.variable(
            "params", "kernel", lambda: orthogonal(self.make_rng("params"), shape, jnp.float32)
        )
        bias = self.variable("params", "bias", jnp.zeros, self.features, jnp.float32)
        # As an outer product, the bias has a matrix-vector gradient, which beats a reduction.
        biases = jax.lax.dot_general(bias.value, jnp.ones_like(inputs[0]), (((), ()), ((), ())))
        return kernel.value @ inputs + biases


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
