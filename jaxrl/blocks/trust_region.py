"""The natural gradient and the line search of TRPO (Schulman et al. 2015)."""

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


def natural_step(
    policy: Callable[[Tree], Any],
    params: Tree,
    grads: Tree,
    *,
    max_kl: ArrayLike,
    damping: ArrayLike,
    iterations: int,
    axis_name: str | None = None,
) -> Tree:
    """The step s ∝ −(F + damping·I)⁻¹·`grads` with ½·sᵀ(F + damping·I)s = `max_kl`, or 0.

    F is the Fisher matrix of `policy(params)`, a batch of distributions with a `kl` method. It is
    never formed: conjugate gradients need only its products.
    """
    flat, unflatten = ravel_pytree(params)
    old, push = jax.linearize(lambda flat: policy(unflatten(flat)), flat)
    _, curvature = jax.linearize(jax.grad(lambda new: old.kl(new).mean()), old)
    pull = jax.linear_transpose(push, flat)

    def fisher_product(vector: Array) -> Array:
        return mean_over_shards(pull(curvature(push(vector)))[0], axis_name) + damping * vector

    downhill = -ravel_pytree(grads)[0]
    direction, _ = jax.scipy.sparse.linalg.cg(fisher_product, downhill, maxiter=iterations)
    size = jnp.vdot(direction, fisher_product(direction), precision="highest")
    usable = size > jnp.finfo(size.dtype).tiny
    scale = jnp.sqrt(2 * max_kl) * jax.lax.rsqrt(jnp.where(usable, size, 1.0))
    return unflatten(jnp.where(usable, scale * direction, 0.0))


def line_search(
    acceptable: Callable[[Tree], Array], params: Tree, step: Tree, *, shrink: float, tries: int
) -> tuple[Tree, Array]:
    """`params` + f·`step` for the first acceptable f of 1, `shrink`, `shrink`², …, and that f.

    If none of the `tries` is acceptable, f is 0.
    """

    def moved(fraction: Array) -> Tree:
        return optax.tree.add_scale(params, fraction, step)

    def refused(index: Array) -> Array:
        return (index < tries) & ~acceptable(moved(shrink**index))

    index = jax.lax.while_loop(refused, lambda index: index + 1, jnp.int32(0))
    fraction = jnp.where(index < tries, shrink**index, 0.0).astype(jnp.float32)
    return moved(fraction), fraction
