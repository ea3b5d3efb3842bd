"""Gradient steps and target networks."""

import functools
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
Info = dict[str, Array]
Loss = Callable[[Any], tuple[Array, Info]]

# One vector saves kernels and compile time, but above this many weights its copies cost more.
# The shapes of stored optimiser states depend on it.
_LARGEST_JOINED = 40_000


def adam(learning_rate: ArrayLike) -> optax.GradientTransformation:
    """Adam with ε = 1e-5. Its `eps_root` keeps meta-gradients finite where a gradient is 0."""
    return _on_joined(optax.adam(learning_rate, eps=1e-5, eps_root=1e-16))


def rmsprop(learning_rate: ArrayLike) -> optax.GradientTransformation:
    """RMSProp with a decay of 0.99. Its bias correction keeps the first steps from being large."""
    scale = optax.scale_by_rms(decay=0.99, eps=1e-10, bias_correction=True)
    return _on_joined(optax.chain(scale, optax.scale_by_learning_rate(learning_rate)))


def _joined(tree: Tree) -> tuple[Any, Callable[[Any], Tree]]:
    """A small `tree` as one vector, or a large one as its leaves, and the way back."""
    if optax.tree.size(tree) <= _LARGEST_JOINED:
        return ravel_pytree(tree)
    leaves, structure = jax.tree.flatten(tree)
    return leaves, functools.partial(jax.tree.unflatten, structure)


def _on_joined(optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    def update(grads: Any, opt_state: Any, params: Any = None) -> tuple[Any, Any]:
        joined, split = _joined(grads)
        updates, opt_state = optimizer.update(joined, opt_state)
        return split(updates), opt_state

    return optax.GradientTransformation(lambda params: optimizer.init(_joined(params)[0]), update)


def scale_part(
    optimizer: optax.GradientTransformation, part: str, ratio: ArrayLike
) -> optax.GradientTransformation:
    """`optimizer` for a dict of parameters, with steps `ratio` times as long for entry `part`."""

    def update(grads: Any, opt_state: Any, params: Any = None) -> tuple[Any, Any]:
        updates, opt_state = optimizer.update(grads, opt_state, params)
        if part in updates:
            updates = {**updates, part: optax.tree.scale(ratio, updates[part])}
        return updates, opt_state

    return optax.GradientTransformation(optimizer.init, update)


def clip_by_global_norm(grads: Tree, max_norm: ArrayLike) -> tuple[Tree, Array]:
    """`grads` scaled to a global norm of at most `max_norm`, and their norm before.

    Unlike optax's, it stays differentiable at a norm of 0 and at `max_norm` = inf.
    """
    joined, split = _joined(grads)
    square = sum(jnp.vdot(leaf, leaf, precision="highest") for leaf in jax.tree.leaves(joined))
    scale = jax.lax.rsqrt(jnp.maximum(square * jnp.square(1.0 / max_norm), 1.0))
    return split(optax.tree.scale(scale, joined)), jnp.sqrt(jax.lax.stop_gradient(square))


def gradient(loss: Loss, params: Tree, axis_name: str | None = None) -> tuple[Tree, Info]:
    """The gradient of `loss(params) -> (scalar, info)` over all shards, and `info` with `loss`."""

    def shared_loss(params: Tree) -> tuple[Array, Info]:
        value, info = loss(params)
        return mean_over_shards(value, axis_name), info

    # Averaging both the loss and its gradient is right whether or not `shard_map` has already
    # summed the gradient over shards, which depends on its `check_vma`.
    (value, info), grads = jax.value_and_grad(shared_loss, has_aux=True)(params)
    return mean_over_shards(grads, axis_name), {**info, "loss": value}


def apply_gradient(
    grads: Tree,
    params: Tree,
    opt_state: Any,
    *,
    optimizer: optax.GradientTransformation,
    max_grad_norm: ArrayLike = jnp.inf,
) -> tuple[Tree, Any, Info]:
    """The parameters and the optimiser's state after one clipped step, and the `grad_norm`."""
    grads, norm = clip_by_global_norm(grads, max_grad_norm)
    updates, opt_state = optimizer.update(grads, opt_state, params)
    return optax.apply_updates(params, updates), opt_state, {"grad_norm": norm}


def where(condition: ArrayLike, chosen: Tree, otherwise: Tree) -> Tree:
    """`chosen` if the scalar `condition` holds, else `otherwise`, leaf by leaf."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, otherwise)


def soft_update(target: Tree, params: Tree, tau: ArrayLike) -> Tree:
    """θ⁻ ← (1 − τ)·θ⁻ + τ·θ."""
    return optax.incremental_update(params, target, tau)


def hard_update(target: Tree, params: Tree, due: ArrayLike) -> Tree:
    """θ⁻ ← θ if the scalar `due` holds."""
    return where(due, params, target)
