"""Layers on features × batch, arranged for the matrix products that XLA runs fastest on a CPU."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import optimization_barrier

from jaxrl.blocks import on_cpu

# An axis this short fills at most half a vector register.
_SHORT = 8
# Above this many weights, transposing a kernel costs more than it saves on a short batch.
_SMALL_KERNEL = 128 * 128


class Linear(nn.Module):
    """A dense layer on features × batch, `[F, B]` → `[features, B]`.

    With the batch last, narrow layers still fill a CPU's vector registers. The kernel,
    `[features, F]`, starts orthogonal with the given `gain`, and the biases evenly within
    ±`bias_spread`.
    """

    features: int
    gain: float = 1.0
    bias: bool = True
    bias_spread: float = 0.0

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        shape = (self.features, inputs.shape[0])
        # `self.param` would trace the initialiser again on every call, to check its shape.
        kernel = self.variable(
            "params", "kernel", lambda: self.gain * orthogonal(self.make_rng("params"), shape)
        ).value
        bias = jnp.zeros(self.features, kernel.dtype)
        if self.bias:
            first = np.linspace(-self.bias_spread, self.bias_spread, self.features)
            bias = self.variable("params", "bias", jnp.float32, first).value
        if on_cpu():
            return _affine_for_cpu(kernel, bias, inputs)
        return kernel @ inputs + bias[:, None]


class LayerNorm(nn.Module):
    """Layer normalisation of features × batch, `[F, B]`, with its sums written as products."""

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        features, batch = (jnp.ones(size, jnp.float32) for size in inputs.shape)
        scale = jnp.float32(self.variable("params", "scale", jnp.ones_like, features).value)
        bias = jnp.float32(self.variable("params", "bias", jnp.zeros_like, features).value)

        def mean(values: Array) -> Array:
            return jnp.dot(features, values, precision="highest") / len(features)

        exact = inputs.astype(jnp.float32)
        centred = exact - _outer(features, mean(exact))
        inverse_deviation = jax.lax.rsqrt(mean(jnp.square(centred)) + 1e-6)
        return (centred * _outer(scale, inverse_deviation) + _outer(bias, batch)).astype(
            inputs.dtype
        )


def orthogonal(key: Array, shape: tuple[int, int]) -> Array:
    """A uniformly random matrix with orthonormal rows or columns, whichever are fewer."""
    tall = jax.random.normal(key, (max(shape), min(shape)), jnp.float32)
    # Batched LAPACK calls wait on the thread pool that runs them, and deadlock if all threads do.
    q, r = jax.custom_batching.sequential_vmap(lambda matrix: jnp.linalg.qr(matrix))(tall)
    q *= jnp.sign(jnp.diag(r))
    return q.T if shape[0] < shape[1] else q


def _outer(column: Array, row: Array) -> Array:
    """Unlike a broadcast, it has a matrix-vector gradient, which beats a reduction."""
    return jax.lax.dot_general(column, row, (((), ()), ((), ())), precision="highest")


def _affine_for_cpu(kernel: Array, bias: Array, inputs: Array) -> Array:
    """`kernel @ inputs + bias`. The barriers keep XLA from folding transposes into the products."""
    biases = _outer(bias, jnp.ones(inputs.shape[1], bias.dtype))
    few_outputs, short_batch = len(kernel) <= _SHORT, 1 < inputs.shape[1] <= _SHORT
    if few_outputs and short_batch:
        return ((inputs.T[:, None] * kernel).sum(-1) + bias).T
    if few_outputs:
        return optimization_barrier(kernel @ inputs + biases)
    if short_batch and kernel.size <= _SMALL_KERNEL:
        return (inputs.T @ optimization_barrier(kernel.T) + bias).T
    return _product(kernel, inputs) + biases


@jax.custom_jvp
def _product(kernel: Array, inputs: Array) -> Array:
    return kernel @ inputs


@_product.defjvp
def _product_jvp(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    # The backward pass multiplies by kernelᵀ, and the fast routine takes no transposed left side.
    (kernel, inputs), (kernel_dot, inputs_dot) = primals, tangents
    if kernel.size > _SMALL_KERNEL and len(inputs) >= 4 * len(kernel):
        # So many inputs come from convolutions, which want their gradient as batch × features.
        through_inputs = optimization_barrier(jnp.einsum("ib,oi->bo", inputs_dot, kernel)).T
    else:
        if len(inputs) <= _SHORT:  # Or the slow routine would give it as batch × features.
            inputs_dot = optimization_barrier(inputs_dot)
        through_inputs = jnp.einsum("io,ib->ob", optimization_barrier(kernel.T), inputs_dot)
    return kernel @ inputs, kernel_dot @ inputs + through_inputs
