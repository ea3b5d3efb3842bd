"""Running statistics and standardisation."""

import math
from typing import Self

import chex
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxrl.blocks.parallel import mean_over_shards, sum_over_shards


class Moments(struct.PyTreeNode):
    """The mean and population variance of `count` samples, each with the shape of one sample."""

    mean: Array
    variance: Array
    count: Array

    @classmethod
    def empty(cls, shape: tuple[int, ...] = ()) -> Self:
        """Mean 0 and variance 1, with no weight: the first samples replace them."""
        zeros = jnp.zeros(shape, jnp.float32)
        return cls(zeros, zeros + 1, jnp.zeros((), jnp.float32))

    @classmethod
    def of(
        cls,
        samples: Array,
        axes: int = 1,
        axis_name: str | None = None,
        valid: Array | None = None,
    ) -> Self:
        """The moments over the first `axes` axes of `samples`, and over shards.

        A mask `valid`, with the shape of those axes, leaves out the other samples.
        """
        leading, size = tuple(range(axes)), math.prod(samples.shape[:axes])
        share = 1.0 if valid is None else mean_over_shards(valid.mean(), axis_name)

        def average(values: Array) -> Array:
            if valid is not None:
                mask = jnp.expand_dims(valid, range(axes, values.ndim))
                values = jnp.where(mask, values, 0.0) / jnp.where(share > 0, share, 1.0)
            return mean_over_shards(values.mean(leading), axis_name)

        # Summing offsets from one sample keeps a constant exact, and a large mean accurate.
        first = (0,) * axes if valid is None else jnp.unravel_index(valid.argmax(), valid.shape)
        origin = mean_over_shards(samples[first], axis_name)
        mean = origin + average(samples - origin)
        count = jnp.float32(share * sum_over_shards(size, axis_name))
        return cls(mean, average(jnp.square(samples - mean)), count)

    def add(self, samples: Array, axis_name: str | None = None, valid: Array | None = None) -> Self:
        """Merge in `samples` `[..., *mean.shape]`, or the `valid` ones (Chan et al. 1979)."""
        chex.assert_shape(samples, (..., *self.mean.shape))
        new = self.of(samples, samples.ndim - self.mean.ndim, axis_name, valid)
        count = self.count + new.count
        share, shift = new.count / jnp.maximum(count, 1), new.mean - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * new.variance
        return type(self)(self.mean + share * shift, variance, count)

    def standardize(self, samples: Array) -> Array:
        """(samples − mean) / standard deviation; a constant gives 0."""
        return (samples - self.mean) / jnp.sqrt(self.variance + 1e-16)

    def root_mean_square(self) -> Array:
        """√E[x²], or 1 while every sample has been 0."""
        mean_square = self.variance + self.mean**2
        return jnp.sqrt(jnp.where(mean_square > 0, mean_square, 1.0))
