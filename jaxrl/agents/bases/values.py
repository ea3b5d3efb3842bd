"""The values of a whole rollout, with as few passes through the network as can be."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import blocks
from jaxrl.agents.bases.samples import Unrolled
from jaxrl.core import Trajectory
from jaxrl.networks import image_size

_IMAGES_IN_A_BLOCK, _VECTORS_IN_A_BLOCK = 64, 512
# The last step always needs a pass, so a shorter rollout has little to save.
_SHORTEST_TO_REUSE = 16


def in_blocks(function: Callable[[Any], Array], params: Any, obs: Any) -> Array:
    """`function(obs)` for `[T·N, ...]`, in pieces that stay in the cache beside `params`."""
    leaves = jax.tree.leaves(obs)
    samples, has_images = len(leaves[0]), any(image_size(leaf.shape[1:]) for leaf in leaves)
    largest = _IMAGES_IN_A_BLOCK if has_images else _VECTORS_IN_A_BLOCK
    block = next(
        (size for size in range(largest, largest // 4 - 1, -1) if samples % size == 0), None
    )

    def all_blocks() -> Array:
        if isinstance(obs, Unrolled) or not block or not blocks.on_cpu():
            return function(obs)
        blocks_of_obs = jax.tree.map(lambda leaf: leaf.reshape(-1, block, *leaf.shape[1:]), obs)
        return jax.lax.collapse(jax.lax.map(function, blocks_of_obs), 0, 2)

    return blocks.in_turns(all_blocks, params=params, samples=samples)


def successor_values(
    function: Callable[[Any], Array],
    params: Any,
    trajectory: Trajectory,
    next_obs: Any,
    known: Array | None,
) -> Array:
    """`function(next_obs)` as `[T, N]`, without gradients, and arbitrary after a termination.

    `next_obs` is the trajectory's, as one batch. Most successors in a rollout are the next step's
    observation, whose value may be `known`, `[T, N]`. A CPU then computes only the others.
    """
    from_rollout = trajectory.episode_length is not None and not isinstance(next_obs, Unrolled)
    pays = len(trajectory.reward) >= _SHORTEST_TO_REUSE and blocks.on_cpu()
    if known is None or not (from_rollout and pays):
        values = in_blocks(function, params, next_obs).reshape(trajectory.reward.shape)
        return jax.lax.stop_gradient(values)

    def fill_a_row(loop: tuple[Array, Array]) -> tuple[Array, Array]:
        missing, values = loop
        time = missing.argmax()
        row = function(jax.tree.map(lambda leaf: leaf[time], trajectory.next_obs))
        return missing.at[time].set(False), values.at[time].set(jax.lax.stop_gradient(row))

    missing = trajectory.truncated.any(1).at[-1].set(True)
    shifted = jax.lax.stop_gradient(jnp.roll(known, -1, axis=0))
    return jax.lax.while_loop(lambda loop: loop[0].any(), fill_a_row, (missing, shifted))[1]
