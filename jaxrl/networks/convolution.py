"""Images: which observations are, and the convolutions that turn them into features."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.blocks import on_cpu
from jaxrl.networks.linear import orthogonal

# (filters, size, stride) of each layer: Young and Tian (2019), and Mnih et al. (2015).
_FOR_GRIDS = ((16, 3, 1),)
_FOR_SCREENS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
_SMALLEST_GRID = 5
SMALLEST_SCREEN = 36


def image_size(shape: tuple[int, ...]) -> int:
    """The shorter side of an observation of this `shape`, or 0 if it is no image.

    An image is height × width × channels, or has far fewer channels first, or is a stack of frames
    that have channels last. A matrix counts only if it is as large as a screen.
    """
    if len(shape) == 2:
        return min(shape) if min(shape) >= SMALLEST_SCREEN else 0
    if len(shape) not in (3, 4):
        return 0
    side = min(shape[1:3] if _frames_first(shape) else shape[:2])
    return side if side >= _SMALLEST_GRID else 0


def _frames_first(shape: tuple[int, ...]) -> bool:
    return len(shape) == 4 or (len(shape) == 3 and 2 * shape[0] < min(shape[1:]))


class Convolutions(nn.Module):
    """Images `[B, ...]` to features `[B, F]`, by the layers that are standard for their size."""

    layer_norm: bool = False

    @nn.compact
    def __call__(self, images: Array) -> Array:
        shape = images.shape[1:]
        if _frames_first(shape):
            images = jnp.moveaxis(images, 1, 3)
        features = images.reshape(*images.shape[:3], -1)
        for layer in _FOR_SCREENS if image_size(shape) >= SMALLEST_SCREEN else _FOR_GRIDS:
            features = Convolution(*layer)(features)
            features = jax.nn.relu(nn.LayerNorm()(features) if self.layer_norm else features)
        return features.reshape(len(features), -1)


class Convolution(nn.Module):
    """One layer without padding, on `[B, height, width, channels]`."""

    filters: int
    size: int
    stride: int = 1

    @nn.compact
    def __call__(self, images: Array) -> Array:
        shape = (self.size, self.size, images.shape[-1], self.filters)

        def first_kernel() -> Array:
            matrix = orthogonal(self.make_rng("params"), (math.prod(shape[:3]), self.filters))
            return math.sqrt(2) * matrix.reshape(shape)

        kernel = self.variable("params", "kernel", first_kernel).value
        bias = self.variable("params", "bias", jnp.zeros, self.filters, jnp.float32).value
        convolve = by_slices if on_cpu() else by_lax
        return convolve(images, kernel, self.stride) + bias


def by_lax(images: Array, kernel: Array, stride: int) -> Array:
    """XLA's own convolution."""
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(images, kernel, (stride,) * 2, "VALID", None, None, layout)


def by_slices(images: Array, kernel: Array, stride: int) -> Array:
    """The same as shifted slices and one product, which a CPU trains about ten times as fast."""
    size, filters = len(kernel), kernel.shape[-1]
    height, width = (length - size + 1 for length in images.shape[1:3])
    slices = [
        jax.lax.slice(
            images,
            (0, row, column, 0),
            (len(images), row + height, column + width, images.shape[-1]),
            (1, stride, stride, 1),
        )
        for row in range(size)
        for column in range(size)
    ]
    patches = jnp.concatenate(slices, axis=-1)
    product = patches.reshape(-1, patches.shape[-1]) @ kernel.reshape(-1, filters)
    return product.reshape(*patches.shape[:3], filters)
