"""Reductions over the axes that `shard_map` and `vmap` add."""

from typing import TypeVar

import jax
from jax import Array
from jax.flatten_util import ravel_pytree

Tree = TypeVar("Tree")


def mean_over_shards(tree: Tree, axis_name: str | None) -> Tree:
    """The mean of each leaf over the mapped axis `axis_name`; with None, the tree as it is."""
    if axis_name is None:
        return tree
    joined, split = ravel_pytree(tree)  # Devices wait for each other once, not once a leaf.
    return split(jax.lax.pmean(joined, axis_name))


def sum_over_shards(tree: Tree, axis_name: str | None) -> Tree:
    """The sum of each leaf over the mapped axis `axis_name`; with None, the tree as it is."""
    return tree if axis_name is None else jax.lax.psum(tree, axis_name)


@jax.custom_batching.custom_vmap
def any_in_batch(condition: Array) -> Array:
    """`condition`, or under `vmap` whether it holds for any member of the batch.

    The result is never batched, so a `cond` or a `while_loop` on it really skips work.
    """
    return condition


@any_in_batch.def_vmap
def _reduce_batch(size: int, batched: list[bool], condition: Array) -> tuple[Array, bool]:
    return any_in_batch(condition.any(0) if batched[0] else condition), False
