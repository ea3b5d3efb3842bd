"""Process-wide set-up, compiler options, and spreading seeds over devices."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import psutil
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxrl.core.ranges import COUNT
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
    if cores is not None:
        os.environ["PJRT_NPROC"] = str(count)  # XLA's thread pool has no other switch.
    if cache is True:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        cache = jax.config.values["jax_compilation_cache_dir"] or home / "jaxrl"
    if cache:
        jax.config.update("jax_compilation_cache_dir", os.fspath(cache))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)


def usable_cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def compiler_options() -> dict[str, Any]:
    """The options that `train` compiles with, for `jax.jit(..., compiler_options=...)`.

    Only an outermost jit may have options.
    """
    if jax.default_backend() != "cpu":
        return {}
    return {"xla_cpu_prefer_vector_width": 512, "xla_backend_optimization_level": 1}


def devices_for(seeds: int) -> tuple[Any, ...]:
    """The fewest local devices that give the smallest number of seeds on each."""
    devices = jax.local_devices()
    each = -(-seeds // len(devices))
    return tuple(devices[: -(-seeds // each)])


def over_seeds(
    function: Callable[..., Any], in_axes: Any, out_axes: Any, devices: Sequence[Any]
) -> Callable[..., Any]:
    """`jax.vmap` with axes of 0 or None, whose batch is split evenly over `devices`."""

    @functools.wraps(function)
    def batched(*arguments: Any) -> Any:
        lengths = _on_batched(len, in_axes, arguments, otherwise=lambda _: 1)
        if max(jax.tree.leaves(lengths)) > 1:
            return jax.vmap(function, in_axes, out_axes)(*arguments)
        # A batch axis of length 1 would still cost XLA its unbatched kernels.
        result = function(*_on_batched(lambda leaf: leaf[0], in_axes, arguments))
        return _on_batched(lambda leaf: jnp.asarray(leaf)[None], out_axes, result)

    if len(devices) == 1:
        return batched

    def specs(axes: Any) -> Any:
        return _on_batched(lambda _: PartitionSpec("seeds"), axes, axes, lambda _: PartitionSpec())

    return jax.shard_map(
        batched,
        mesh=_mesh(devices),
        in_specs=specs(in_axes),
        out_specs=specs(out_axes),
        check_vma=False,
    )


def _on_batched(
    change: Callable[[Any], Any],
    axes: Any,
    tree: Any,
    otherwise: Callable[[Any], Any] = lambda x: x,
) -> Any:
    """`change` each leaf of `tree` whose axis is 0; a part whose axis is None gets `otherwise`."""
    return jax.tree.map(
        lambda axis, part: otherwise(part) if axis is None else jax.tree.map(change, part),
        axes,
        tree,
        is_leaf=lambda axis: axis is None,
    )


def replicate(tree: Any, devices: Sequence[Any]) -> Any:
    """`tree` copied to each device, once, so that later calls need not send it again."""
    if len(devices) == 1:  # Naming the device would make the second chunk compile again.
        return jax.device_put(tree)
    return jax.device_put(tree, NamedSharding(_mesh(devices), PartitionSpec()))


def _mesh(devices: Sequence[Any]) -> Mesh:
    return Mesh(np.array(devices), ("seeds",))


def check_memory(shapes: Any, devices: Sequence[Any], seeds: int) -> None:
    """Refuse arrays of these `shapes`, spread over `devices`, if they cannot fit."""
    need = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))
    if devices[0].platform == "cpu":
        room = psutil.virtual_memory().available
    else:
        room = sum((device.memory_stats() or {}).get("bytes_limit", need) for device in devices)
    if need > room:
        raise UsageError(
            f"training {seeds} seed(s) needs {need / 1e9:,.1f} GB, but "
            f"{room / 1e9:,.1f} GB are available; lower seeds, num_envs, buffer_size or, for "
            "whole episodes, the time limit"
        )
