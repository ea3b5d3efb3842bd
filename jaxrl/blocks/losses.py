"""Losses to minimise. Each gives one value per sample and leaves the mean to the caller."""

from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax import Array


def value_loss(value: Array, target: Array, *, huber_delta: Array | float = jnp.inf) -> Array:
    """½·(value − target)², growing only linearly where the error exceeds `huber_delta`.

    Both arrays and the result have one shape, `[...]`.
    """
    chex.assert_equal_shape([value, target])
    return _huber(value - target, huber_delta)


def clipped_value_loss(
    value: Array, target: Array, *, old_value: Array, clip: Array | float
) -> Array:
    """The larger squared error of `value` and of `value` held within `clip` of `old_value`.

    All arrays and the result have one shape, `[...]`, and `clip` is in the values' units.
    """
    chex.assert_equal_shape([value, old_value])
    change = value - old_value
    held = jnp.where(jnp.abs(change) > clip, old_value + jnp.clip(change, -clip, clip), value)
    return jnp.maximum(value_loss(value, target), value_loss(held, target))


def policy_gradient_loss(log_prob: Array, advantage: Array) -> Array:
    """−A·log π(a|s), all `[...]`: the action's cross-entropy, weighted by its advantage."""
    chex.assert_equal_shape([log_prob, advantage])
    return -advantage * log_prob


def weighted_scores(log_prob: Callable[[Any], Array], params: Any, advantage: Array) -> Any:
    """Σᵢ Aᵢ·∇log π(aᵢ|sᵢ), from each sample's own gradient of `log_prob(params)` `[B]`.

    It is the policy gradient's other form: minus the gradient of the summed
    `policy_gradient_loss`, which costs less.
    """
    scores = jax.jacrev(log_prob)(params)
    return jax.tree.map(lambda score: jnp.tensordot(advantage, score, 1), scores)


def kl_penalty_loss(ratio: Array, advantage: Array, kl: Array, *, coef: Array | float) -> Array:
    """−A·ρ + η·KL(old‖θ), all `[...]`, where ρ = π/π_old, η is `coef`, and KL is in nats."""
    chex.assert_equal_shape([ratio, advantage, kl])
    return coef * kl - advantage * ratio


def cacla_loss(mean: Array, action: Array, td_error: Array) -> Array:
    """½·‖mean − action‖² where δ > 0, and else 0 (van Hasselt and Wiering 2007).

    `mean` and `action` are `[..., dimensions]`, and `td_error` is `[...]`.
    """
    chex.assert_shape(td_error, mean.shape[:-1])
    return jnp.where(td_error > 0, value_loss(mean, jax.lax.stop_gradient(action)).sum(-1), 0.0)


def deterministic_policy_loss(q: Callable[[Array], Array], action: Array) -> Array:
    """A loss with the value −Q(s, μ(s)), and a gradient through `action` = μ(s) alone.

    `q` maps actions `[B, dimensions]` to values `[B]` (Silver et al. 2014).
    """
    fixed = jax.lax.stop_gradient(action)
    value, pull_back = jax.vjp(q, fixed)
    value, (slope,) = jax.lax.stop_gradient((value, pull_back(jnp.ones_like(value))))
    return -value - (slope * (action - fixed)).sum(-1)


def saturation_loss(action: Array) -> Array:
    """Σ (|artanh a| − 3)² over the `[..., dimensions]` in which a lies beyond ±tanh 3 = ±0.995.

    Further out, a tanh passes no gradient, and an actor that has strayed there never returns.
    """
    size = jnp.arctanh(jnp.minimum(jnp.abs(action), 1 - jnp.finfo(action.dtype).epsneg))
    return jnp.square(jax.nn.relu(size - 3)).sum(-1)


def clipped_surrogate_loss(ratio: Array, advantage: Array, *, clip: Array | float) -> Array:
    """−min(A·ρ, A·clip(ρ, 1 ± ε)), all `[...]`, where ρ = π/π_old (Schulman et al. 2017)."""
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
