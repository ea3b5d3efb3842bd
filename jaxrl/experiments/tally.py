"""Metrics gathered over many steps in constant memory."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxrl.core import Metrics
from jaxrl.errors import UsageError

_PER_EPISODE = ("episode_return", "episode_length")
_RESERVED = ("step", "seed", "steps_taken", "eval_return")


class Tally(struct.PyTreeNode):
    """Running means of the float metrics and sums of the integer ones."""

    means: Array  # `[2, K]`: each mean, and the weight behind it
    sums: Array
    mean_names: tuple[str, ...] = struct.field(pytree_node=False)
    sum_names: tuple[str, ...] = struct.field(pytree_node=False)

    @classmethod
    def empty(cls, metrics: dict[str, Any]) -> Self:
        """A tally for metrics with the shapes and dtypes of `metrics`."""
        for name, metric in metrics.items():
            if metric.shape:
                raise UsageError(f"metric {name!r} must be a scalar, got shape {metric.shape}")
            if name in _RESERVED:
                raise UsageError(f"the log has its own {name!r}; give the metric another name")
        means = tuple(k for k, v in metrics.items() if jnp.issubdtype(v.dtype, jnp.floating))
        sums = tuple(name for name in metrics if name not in means)
        return cls(
            jnp.zeros((2, len(means)), jnp.float32), jnp.zeros(len(sums), jnp.int32), means, sums
        )

    def add(self, metrics: Metrics) -> Self:
        """Take in one step. Episode metrics weigh by the episodes that ended in it."""
        values = jnp.array([metrics[name] for name in self.mean_names], jnp.float32)
        per_episode = np.isin(self.mean_names, _PER_EPISODE)
        weight = jnp.where(per_episode, metrics["episodes"], 1).astype(jnp.float32)
        mean, total = self.means[0], self.means[1] + weight
        return self.replace(
            means=jnp.stack([mean + (values - mean) * weight / jnp.maximum(total, 1), total]),
            sums=self.sums + jnp.array([metrics[name] for name in self.sum_names], jnp.int32),
        )

    def read(self) -> dict[str, np.ndarray]:
        """Tallies `[seeds, rows]` as numpy `[rows, seeds]` by name. A mean of nothing is NaN."""
        means, sums = jax.device_get((self.means, self.sums))
        means = np.where(means[..., 1, :] > 0, means[..., 0, :], np.nan)
        return dict(zip(self.mean_names + self.sum_names, [*means.T, *sums.T.copy()], strict=True))
