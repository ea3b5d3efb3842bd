"""Gradient steps and target networks."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from jaxrl.blocks.parallel import mean_over_shards

Tree = TypeVar("Tree")


def adam(learning_rate: ArrayLike) -> optax.GradientTransformation:
    """Adam with ε = 1e-5. Its `eps_root` keeps meta-gradients finite where a gradient is 0."""
    return optax.flatten(optax.adam(learning_rate, eps=1e-5, eps_root=1e-16))


def clip_by_global_norm(grads: Tree, max_norm: ArrayLike) -> tuple[Tree, Array]:
    """`grads` scaled to a global norm of at most `max_norm`, and their norm before.

    Unlike optax's, it stays differentiable at a norm of 0 and at `max_norm` = inf.
    """
    flat, unflatten = ravel_pytree(grads)
    square = jnp.dot(flat, flat, precision="highest")
    scale = jax.lax.rsqrt(jnp.maximum(square * jnp.square(1.0 / max_norm), 1.0))
    return unflatten(flat * scale), jnp.sqrt(jax.lax.stop_gradient(square))


def gradient_step(
    loss: Callable[[Tree], tuple[Array, dict[str, Array]]],
    params: Tree,
    opt_state: Any,
    *,
    optimizer: optax.GradientTransformation,
    max_grad_norm: ArrayLike = jnp.inf,
    axis_name: str | None = None,
) -> tuple[Tree, Any, dict[str, Array]]:
    """One clipped step on `loss(params) -> (scalar, info)`.

    Returns the parameters, the optimiser's state, and `info` with `loss` and `grad_norm` added.
    """

    def shared_loss(params: Tree) -> tuple[Array, dict[str, Array]]:
        value, info = loss(params)
        return mean_over_shards(value, axis_name), info

    # Averaging both the loss and its gradient is right whether or not `shard_map` has already
    # summed the gradient over shards, which depends on its `check_vma`.
    (value, info), grads = jax.value_and_grad(shared_loss, has_aux=True)(params)
    grads, norm = clip_by_global_norm(mean_over_shards(grads, axis_name), max_grad_norm)
    updates, opt_state = optimizer.update(grads, opt_state, params)
    info = {**info, "loss": value, "grad_norm": norm}
    return optax.apply_updates(params, updates), opt_state, info


def where(condition: ArrayLike, chosen: Tree, otherwise: Tree) -> Tree:
    """`chosen` if the scalar `condition` holds, else `otherwise`, leaf by leaf."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, otherwise)


def soft_update(target: Tree, params: Tree, tau: ArrayLike) -> Tree:
    """θ⁻ ← (1 − τ)·θ⁻ + τ·θ. A hard update is `where(due, params, target)`."""
    return optax.incremental_update(params, target, tau)
