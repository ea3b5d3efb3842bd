"""Spreading seeds, and the shards of a data-parallel seed, over devices."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxrl.errors import UsageError
from jaxrl.experiments import cluster

_SHARDS, _SEEDS = "shards", "seeds"


class Grid(NamedTuple):
    """The `devices` of a batch, of which each seed takes `shards` neighbours.

    The batch has one axis, with the first shard of every seed, then the second, and so on. Shards
    agree on all that is logged, so whoever reads only the first lanes need not know of the others.
    """

    devices: tuple[Any, ...]
    shards: int = 1

    @classmethod
    def of(cls, seeds: int, shards: int = 1, most: int | None = None) -> Self:
        """The fewest of the first `most` devices that give the fewest seeds on each.

        Several processes use all their devices, since each must take part.
        """
        devices = jax.devices() if cluster.several() else jax.local_devices()[:most]
        if shards > len(devices):
            advice = "; on a CPU, setup(cores=N) or --cores N makes N"
            raise UsageError(
                f"shards = {shards} needs as many devices, but there are {len(devices)}"
                + advice * (devices[0].platform == "cpu")
            )
        if not cluster.several():
            each = -(-seeds // (len(devices) // shards))
            return cls(tuple(devices[: -(-seeds // each) * shards]), shards)
        if len(devices) % shards:
            raise UsageError(f"shards must divide all {len(devices)} devices, got {shards}")
        return cls(tuple(devices), shards)

    @property
    def groups(self) -> int:
        """How many parts the seeds are split into."""
        return len(self.devices) // self.shards

    @property
    def axis_name(self) -> str | None:
        """What the shards of a seed reduce over."""
        return _SHARDS if self.shards > 1 else None

    @property
    def mesh(self) -> Mesh:
        """The devices as shards × groups."""
        return Mesh(np.reshape(self.devices, (-1, self.shards)).T, (_SHARDS, _SEEDS))


def over_seeds(
    function: Callable[..., Any], in_axes: Any, out_axes: Any, grid: Grid
) -> Callable[..., Any]:
    """`jax.vmap` with axes of 0 or None, whose batch is split evenly over the devices."""

    @functools.wraps(function)
    def batched(*arguments: Any) -> Any:
        lengths = map_batched(len, in_axes, arguments, otherwise=lambda _: 1)
        if max(jax.tree.leaves(lengths)) > 1:
            return jax.vmap(function, in_axes, out_axes)(*arguments)
        # A batch axis of length 1 would still cost XLA its unbatched kernels.
        result = function(*map_batched(lambda leaf: leaf[0], in_axes, arguments))
        return map_batched(lambda leaf: jnp.asarray(leaf)[None], out_axes, result)

    if len(grid.devices) == 1:
        return batched

    return jax.shard_map(
        batched,
        mesh=grid.mesh,
        in_specs=_specs(in_axes),
        out_specs=_specs(out_axes),
        check_vma=False,
    )


def map_batched(
    change: Callable[..., Any],
    axes: Any,
    *trees: Any,
    otherwise: Callable[[Any], Any] = lambda x: x,
) -> Any:
    """`change` the leaves whose axis is 0. A part of the first tree with None gets `otherwise`."""
    return jax.tree.map(
        lambda axis, *parts: otherwise(parts[0]) if axis is None else jax.tree.map(change, *parts),
        axes,
        *trees,
        is_leaf=lambda axis: axis is None,
    )


def place(tree: Any, axes: Any, grid: Grid, lanes: np.ndarray | None = None) -> Any:
    """`tree`, or those `lanes` of it, put on the devices as `over_seeds` takes and leaves it."""
    if lanes is not None:
        # A replay buffer is too large to copy for nothing.
        chosen = slice(len(lanes)) if (lanes == np.arange(len(lanes))).all() else lanes
        tree = map_batched(on_host(lambda array: array[chosen]), axes, tree)
    if len(grid.devices) == 1:  # Naming the device would make the second chunk compile again.
        return jax.device_put(tree)
    if not cluster.several():
        return jax.device_put(tree, _shardings(axes, grid))
    return jax.tree.map(_own_parts, tree, jax.tree.broadcast(_shardings(axes, grid), tree))


def _own_parts(leaf: Any, sharding: NamedSharding) -> jax.Array:
    """`device_put` would send the whole array to all other processes, to compare it."""
    if not hasattr(leaf, "dtype"):  # A parameter of a user's environment may be a Python number.
        leaf = np.asarray(leaf, jnp.result_type(leaf))

    def spread(whole: np.ndarray) -> jax.Array:
        return jax.make_array_from_callback(whole.shape, sharding, whole.__getitem__)

    return on_host(spread)(leaf)


def as_placed(shapes: Any, axes: Any, grid: Grid) -> Any:
    """`shapes`, with the shardings that `place` would give their arrays."""
    if len(grid.devices) == 1:
        return shapes
    shardings = jax.tree.broadcast(_shardings(axes, grid), shapes)
    return jax.tree.map(lambda shape, sharding: shape.update(sharding=sharding), shapes, shardings)


def _shardings(axes: Any, grid: Grid) -> Any:
    return jax.tree.map(functools.partial(NamedSharding, grid.mesh), _specs(axes))


def _specs(axes: Any) -> Any:
    split, whole = PartitionSpec((_SHARDS, _SEEDS)), PartitionSpec()
    return map_batched(lambda _: split, axes, axes, otherwise=lambda _: whole)


def is_key(leaf: Any) -> bool:
    """Whether `leaf` holds random keys, which numpy cannot."""
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def without_keys(leaf: Any) -> Any:
    """`leaf`, with keys as their data."""
    return jax.random.key_data(leaf) if is_key(leaf) else leaf


def on_host(change: Callable[[np.ndarray], Any]) -> Callable[[Any], Any]:
    """`change`, which works on the leading axes of a numpy array, for any leaf, keys too."""

    def changed(leaf: Any) -> Any:
        array: Any = change(np.asarray(without_keys(leaf)))
        return jax.random.wrap_key_data(array, dtype=leaf.dtype) if is_key(leaf) else array

    return changed
