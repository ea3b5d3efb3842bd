"""Process-wide set-up, compiler options, and spreading seeds over devices."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxrl.blocks import on_cpu
from jaxrl.core.ranges import COUNT
from jaxrl.envs.host import usable_cores
from jaxrl.errors import UsageError


def setup(*, cores: int | None = None, cache: bool | str | os.PathLike[str] = True) -> None:
    """Make the process-wide settings that speed up training. Call it before JAX does anything.

    Args:
        cores: How many CPU cores to use; by default, all. Each becomes a device that `train`
            spreads seeds over. One seed with a small network is fastest with 1.
        cache: A folder that keeps compiled programs for later processes. True means the one that
            JAX is configured with, or else `~/.cache/jaxrl`. False leaves JAX as it is.
    """
    count = usable_cores() if cores is None else COUNT.integer("cores", cores)
    try:
        jax.config.update("jax_num_cpu_devices", count)
    except RuntimeError as error:
        raise UsageError(
            "JAX has already started; call jaxrl.setup() before make_env or importing gymnax"
        ) from error
    # Handing each call to another thread costs more than a small network's whole step.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    if cores is not None:
        os.environ["PJRT_NPROC"] = str(count)  # XLA's thread pool has no other switch.
    if cache is True:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        cache = jax.config.values["jax_compilation_cache_dir"] or home / "jaxrl"
    if cache:
        jax.config.update("jax_compilation_cache_dir", os.fspath(cache))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)


def compiler_options() -> dict[str, Any]:
    """The options that `train` compiles with, for `jax.jit(..., compiler_options=...)`.

    Only an outermost jit may have options.
    """
    if not on_cpu():
        return {}
    return {"xla_cpu_prefer_vector_width": 512, "xla_backend_optimization_level": 1}


def devices_for(seeds: int, most: int | None = None) -> tuple[Any, ...]:
    """The fewest of the first `most` local devices that give the fewest seeds on each."""
    devices = jax.local_devices()[:most]
    each = -(-seeds // len(devices))
    return tuple(devices[: -(-seeds // each)])


def over_seeds(
    function: Callable[..., Any], in_axes: Any, out_axes: Any, devices: Sequence[Any]
) -> Callable[..., Any]:
    """`jax.vmap` with axes of 0 or None, whose batch is split evenly over `devices`."""

    @functools.wraps(function)
    def batched(*arguments: Any) -> Any:
        lengths = map_batched(len, in_axes, arguments, otherwise=lambda _: 1)
        if max(jax.tree.leaves(lengths)) > 1:
            return jax.vmap(function, in_axes, out_axes)(*arguments)
        # A batch axis of length 1 would still cost XLA its unbatched kernels.
        result = function(*map_batched(lambda leaf: leaf[0], in_axes, arguments))
        return map_batched(lambda leaf: jnp.asarray(leaf)[None], out_axes, result)

    if len(devices) == 1:
        return batched

    return jax.shard_map(
        batched,
        mesh=_mesh(devices),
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


def place(tree: Any, axes: Any, devices: Sequence[Any], lanes: np.ndarray | None = None) -> Any:
    """`tree`, or those `lanes` of it, put on the `devices` as `over_seeds` takes and leaves it."""
    if lanes is not None:
        # A replay buffer is too large to copy for nothing.
        chosen = slice(len(lanes)) if (lanes == np.arange(len(lanes))).all() else lanes
        tree = map_batched(on_host(lambda array: array[chosen]), axes, tree)
    if len(devices) == 1:  # Naming the device would make the second chunk compile again.
        return jax.device_put(tree)
    return jax.device_put(tree, _shardings(axes, devices))


def as_placed(shapes: Any, axes: Any, devices: Sequence[Any]) -> Any:
    """`shapes`, with the shardings that `place` would give their arrays."""
    if len(devices) == 1:
        return shapes
    shardings = jax.tree.broadcast(_shardings(axes, devices), shapes)
    return jax.tree.map(lambda shape, sharding: shape.update(sharding=sharding), shapes, shardings)


def _shardings(axes: Any, devices: Sequence[Any]) -> Any:
    return jax.tree.map(functools.partial(NamedSharding, _mesh(devices)), _specs(axes))


def _specs(axes: Any) -> Any:
    split, whole = PartitionSpec("seeds"), PartitionSpec()
    return map_batched(lambda _: split, axes, axes, otherwise=lambda _: whole)


def _mesh(devices: Sequence[Any]) -> Mesh:
    return Mesh(np.array(devices), ("seeds",))


def is_key(leaf: Any) -> bool:
    """Whether `leaf` holds random keys, which numpy cannot."""
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def without_keys(leaf: Any) -> Any:
    """`leaf`, with keys as their data."""
    return jax.random.key_data(leaf) if is_key(leaf) else leaf


def on_host(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[Any], Any]:
    """`change`, which works on the leading axes of a numpy array, for any leaf, keys too."""

    def changed(leaf: Any) -> Any:
        array: Any = change(np.asarray(without_keys(leaf)))
        return jax.random.wrap_key_data(array, dtype=leaf.dtype) if is_key(leaf) else array

    return changed
