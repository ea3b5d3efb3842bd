"""The one reduction that data-parallel training needs."""

from typing import TypeVar

import jax

Tree = TypeVar("Tree")


def mean_over_shards(tree: Tree, axis_name: str | None) -> Tree:
    """The mean of each leaf over the mapped axis `axis_name`; with None, the tree as it is."""
    return tree if axis_name is None else jax.lax.pmean(tree, axis_name)


def shard_count(axis_name: str | None) -> int:
    """The size of the mapped axis `axis_name`; with None, 1."""
    return 1 if axis_name is None else jax.lax.axis_size(axis_name)
