"""Running statistics and standardisation."""

import math
from typing import Self

import chex
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxrl.blocks.parallel import mean_over_shards, shard_count


class Moments(struct.PyTreeNode):
    """The mean and population variance of `count` samples."""

    mean: Array
    variance: Array
    count: Array

    @classmethod
    def empty(cls, shape: tuple[int, ...] = ()) -> Self:
        """Mean 0 and variance 1, with no weight: the first samples replace them."""
        zeros = jnp.zeros(shape, jnp.float32)
        return cls(zeros, zeros + 1, jnp.zeros((), jnp.float32))

    @classmethod
    def of(cls, samples: Array, axes: int = 1, axis_name: str | None = None) -> Self:
        """The moments over the first `axes` axes of `samples`, and over shards."""
        leading = tuple(range(axes))
        # Summing offsets from one sample keeps a constant exact, and a large mean accurate.
        origin = samples[(0,) * axes]
        mean = mean_over_shards(origin + (samples - origin).mean(leading), axis_name)
        variance = mean_over_shards(jnp.square(samples - mean).mean(leading), axis_name)
        count = math.prod(samples.shape[:axes]) * shard_count(axis_name)
        return cls(mean, variance, jnp.float32(count))

    def add(self, samples: Array, axis_name: str | None = None) -> Self:
        """Merge in `samples` `[..., *mean.shape]` (Chan et al. 1979)."""
        chex.assert_shape(samples, (..., *self.mean.shape))
        new = self.of(samples, samples.ndim - self.mean.ndim, axis_name)
        count = self.count + new.count
        share, shift = new.count / count, new.mean - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * new.variance
        return type(self)(self.mean + share * shift, variance, count)

    def standardize(self, samples: Array) -> Array:
        """(samples − mean) / standard deviation; a constant gives 0."""
        return (samples - self.mean) / jnp.sqrt(self.variance + 1e-16)

    def root_mean_square(self) -> Array:
        """√E[x²], or 1 while every sample has been 0."""
        mean_square = self.variance + self.mean**2
        return jnp.sqrt(jnp.where(mean_square > 0, mean_square, 1.0))
