"""Process-wide set-up, and the options of the compiler."""

import os
from pathlib import Path
from typing import Any

import jax

from jaxrl.blocks import on_cpu
from jaxrl.core.ranges import COUNT
from jaxrl.envs.host import usable_cores
from jaxrl.errors import UsageError
from jaxrl.experiments import cluster


def setup(
    *,
    cores: int | None = None,
    cache: bool | str | os.PathLike[str] = True,
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    slurm: bool = False,
    host_timeout: int = 60,
) -> None:
    """Make the process-wide settings. Call it before JAX does anything.

    Args:
        cores: How many CPU cores to use; by default, all. Each becomes a device that `train`
            spreads seeds over. One seed with a small network is fastest with 1.
        cache: A folder that keeps compiled programs for later processes. True means the one that
            JAX is configured with, or else `~/.cache/jaxrl`. False leaves JAX as it is.
        coordinator: "HOST:PORT" of process 0, to train together with other processes.
        processes: How many of them there are.
        process_id: Which one this is, from 0.
        slurm: Take those three from the environment that `srun` gives.
        host_timeout: Seconds of silence after which another process counts as lost.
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
    if slurm or (coordinator, processes, process_id) != (None, None, None):
        cluster.join(coordinator, processes, process_id, slurm=slurm, timeout=host_timeout)


def compiler_options() -> dict[str, Any]:
    """The options that `train` compiles with, for `jax.jit(..., compiler_options=...)`.

    Only an outermost jit may have options.
    """
    if not on_cpu():
        return {}
    return {"xla_cpu_prefer_vector_width": 512, "xla_backend_optimization_level": 1}
