"""Losses to minimise. Each gives one value per sample and leaves the mean to the caller."""

import chex
import jax
import jax.numpy as jnp
from jax import Array


def value_loss(value: Array, target: Array, *, huber_delta: Array | float = jnp.inf) -> Array:
    """½·(value − target)², growing only linearly where the error exceeds `huber_delta`."""
    chex.assert_equal_shape([value, target])
    return _huber(value - target, huber_delta)


def clipped_value_loss(
    value: Array, target: Array, *, old_value: Array, clip: Array | float
) -> Array:
    """The larger squared error of `value` and of `value` held within `clip` of `old_value`."""
    chex.assert_equal_shape([value, old_value])
    change = value - old_value
    held = jnp.where(jnp.abs(change) > clip, old_value + jnp.clip(change, -clip, clip), value)
    return jnp.maximum(value_loss(value, target), value_loss(held, target))


def clipped_surrogate_loss(ratio: Array, advantage: Array, *, clip: Array | float) -> Array:
    """−min(A·ρ, A·clip(ρ, 1 ± ε)), where ρ = π/π_old (Schulman et al. 2017)."""
    chex.assert_equal_shape([ratio, advantage])
    return -jnp.minimum(advantage * ratio, advantage * jnp.clip(ratio, 1.0 - clip, 1.0 + clip))


def quantile_loss(quantiles: Array, target: Array, *, kappa: Array | float = 1.0) -> Array:
    """Σᵢ meanⱼ |τᵢ − 1[uᵢⱼ < 0]|·Huber_κ(uᵢⱼ)/κ, uᵢⱼ = targetⱼ − quantileᵢ (Dabney et al. 2018).

    `quantiles` `[..., N]` estimate the levels τᵢ = (i + ½)/N, `target` `[..., M]` holds samples,
    and the result is `[...]`. κ = 0 gives the plain pinball loss.
    """
    chex.assert_equal_shape_prefix([quantiles, target], quantiles.ndim - 1)
    count = quantiles.shape[-1]
    levels = (jnp.arange(count)[:, None] + 0.5) / count
    error = target[..., None, :] - quantiles[..., :, None]
    smooth = jnp.greater(kappa, 0)
    size = jnp.where(smooth, _huber(error, kappa) / jnp.where(smooth, kappa, 1.0), jnp.abs(error))
    weight = jax.lax.stop_gradient(jnp.abs(levels - (error < 0)))
    return (weight * size).mean(-1).sum(-1)


def _huber(error: Array, delta: Array | float) -> Array:
    # Unlike the usual form, this one stays finite at delta = inf.
    clipped = jnp.clip(error, -delta, delta)
    return clipped * (error - 0.5 * clipped)
