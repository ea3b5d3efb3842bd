"""Returns and advantages.

Arrays are time-major, `[T, ...]`. `next_value` is the value of the true successor, before any
reset. Termination zeroes the bootstrap; truncation cuts the trace and keeps the bootstrap.
Gradients stop at the values and flow to the rewards, γ and λ.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def td_target(reward: Array, next_value: Array, *, terminated: Array, gamma: ArrayLike) -> Array:
    """One-step target r + γ·V(s′)·(1 − terminated), `[...]`. Arrays of one rank broadcast."""
    chex.assert_equal_rank([reward, next_value, terminated])
    return reward + gamma * jnp.where(terminated, 0.0, jax.lax.stop_gradient(next_value))


def monte_carlo_return(
    reward: Array, *, ended: Array, gamma: ArrayLike, after: ArrayLike = 0.0
) -> Array:
    """Gₜ = Σₖ γᵏ·rₜ₊ₖ up to the end of each episode, `[T, ...]`, with no bootstrap.

    `after` `[...]` is the return that follows the last step, where that step ends no episode.
    """
    chex.assert_equal_shape([reward, ended])
    return _sum_backwards(reward, jnp.where(ended, 0.0, gamma), after)


def lambda_return(
    reward: Array,
    next_value: Array,
    *,
    terminated: Array,
    truncated: Array,
    gamma: ArrayLike,
    lambda_: ArrayLike,
    n: int | None = None,
) -> Array:
    """Gₜ = rₜ + γ·((1 − λ)·V(s′) + λ·Gₜ₊₁), `[T, ...]` (Sutton 1988).

    It bootstraps in full at the last step and, if `n` is given, after `n` rewards.
    """
    chex.assert_equal_shape([reward, next_value, terminated, truncated])
    next_value = jax.lax.stop_gradient(next_value)
    returns = td_target(reward, next_value, terminated=terminated, gamma=gamma)
    trace = jnp.where(terminated | truncated, 0.0, gamma * lambda_)
    own_part = returns - trace * next_value
    if n is None or n >= max(len(reward), 2):
        return _sum_backwards(own_part, trace, next_value[-1])
    for _ in range(n - 1):
        returns = own_part + trace * jnp.concatenate([returns[1:], next_value[-1:]])
    return returns


def n_step_return(
    reward: Array,
    next_value: Array,
    *,
    terminated: Array,
    truncated: Array,
    gamma: ArrayLike,
    n: int,
) -> Array:
    """Σᵢ γⁱ·rₜ₊ᵢ + γᵏ·V(sₜ₊ₖ), `[T, ...]`, over k = `n` steps, or fewer at a flag or the end."""
    return lambda_return(
        reward,
        next_value,
        terminated=terminated,
        truncated=truncated,
        gamma=gamma,
        lambda_=1.0,
        n=n,
    )


def q_lambda(
    reward: Array,
    next_q: Array,
    *,
    terminated: Array,
    truncated: Array,
    gamma: ArrayLike,
    lambda_: ArrayLike,
) -> Array:
    """The λ-return on maxₐ `next_q` `[T, ..., actions]` (Peng and Williams 1996)."""
    best = next_q.max(-1)
    return lambda_return(
        reward, best, terminated=terminated, truncated=truncated, gamma=gamma, lambda_=lambda_
    )


def gae(
    reward: Array,
    *,
    value: Array,
    next_value: Array,
    terminated: Array,
    truncated: Array,
    gamma: ArrayLike,
    lambda_: ArrayLike,
) -> Array:
    """Generalised advantage Σₖ (γλ)ᵏ·δₜ₊ₖ, `[T, ...]` (Schulman et al. 2016).

    The sum telescopes to the λ-return less V(s).
    """
    chex.assert_equal_shape([reward, value])
    returns = lambda_return(
        reward, next_value, terminated=terminated, truncated=truncated, gamma=gamma, lambda_=lambda_
    )
    return returns - jax.lax.stop_gradient(value)


def n_step_reward(reward: Array, *, stop: Array, gamma: ArrayLike) -> tuple[Array, Array, Array]:
    """Sum windows `[n, ...]` of rewards up to and including the first step marked `stop`.

    Returns Σᵢ γⁱ·rᵢ over the k steps taken, the bootstrap's discount γᵏ, and k − 1; each `[...]`.
    """
    chex.assert_equal_shape([reward, stop])
    total = reward[0]
    discount = jnp.full(total.shape, gamma, jnp.float32)
    last = jnp.zeros(total.shape, jnp.int32)
    going = ~stop[0]
    for index in range(1, len(reward)):
        total += jnp.where(going, discount * reward[index], 0.0)
        discount = jnp.where(going, discount * gamma, discount)
        last += going
        going &= ~stop[index]
    return total, discount, last


def running_return(
    reward: Array, *, ended: Array, before: Array, gamma: ArrayLike = 1.0
) -> tuple[Array, Array]:
    """Rₜ = γ·Rₜ₋₁ + rₜ within each episode, continuing from `before`, `[...]`.

    Returns R `[T, ...]` and the `before` of the next stretch of steps.
    """
    chex.assert_equal_shape([reward, ended])

    def later(so_far: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        total = gamma * so_far + step[0]
        return jnp.where(step[1], 0.0, total), total

    after, totals = jax.lax.scan(later, before, (reward, ended))
    return totals, after


def _sum_backwards(own_part: Array, weight: Array, after: ArrayLike) -> Array:
    """xₜ = own_partₜ + weightₜ·xₜ₊₁, starting from x = `after` behind the last step."""

    def earlier(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        return (step[0] + step[1] * later,) * 2

    last = jnp.full(own_part.shape[1:], after, jnp.result_type(own_part, weight))
    return jax.lax.scan(earlier, last, (own_part, weight), reverse=True)[1]
