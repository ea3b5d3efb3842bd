"""Several processes on one run: joining them, and keeping their host loops in step.

All must make the same compiled calls in the same order. So whatever one alone can see, such as its
clock, a signal or an error, is shared before anything is decided. Alone, nothing here costs time.
"""

import contextlib
import json
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxrl.core.ranges import COUNT, Range
from jaxrl.errors import ProcessError, UsageError

# One size for all messages, so that one program carries them.
_MESSAGE_BYTES = 8192


def join(
    coordinator: str | None,
    processes: int | None,
    process_id: int | None,
    *,
    slurm: bool,
    timeout: int,
) -> None:
    """Wait for the other processes. The arguments are those of `setup`."""
    if slurm:
        address, processes, process_id = _from_slurm()
        coordinator = coordinator or address
    if coordinator is None or processes is None or process_id is None:
        raise UsageError("give coordinator, processes and process_id together, or else slurm")
    if not (port := re.fullmatch(r".+:(\d+)", str(coordinator))) or not 0 < int(port[1]) < 2**16:
        raise UsageError(f"coordinator must be HOST:PORT, such as node0:7000, got {coordinator!r}")
    processes = COUNT.integer("processes", processes)
    jax.distributed.initialize(
        coordinator,
        processes,
        Range(0, processes, "[)").integer("process_id", process_id),
        cluster_detection_method="slurm" if slurm else "deactivate",
        # JAX would listen on every interface.
        coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", coordinator),
        heartbeat_timeout_seconds=COUNT.integer("host_timeout", timeout),
    )


def _from_slurm() -> tuple[str, int, int]:
    names = [f"SLURM_{name}" for name in ("STEP_NODELIST", "JOB_ID", "NTASKS", "PROCID", "LOCALID")]
    if missing := [name for name in names if name not in os.environ]:
        raise UsageError(f"slurm needs a process that srun started, but {missing[0]} is not set")
    nodes, job, tasks, task, _ = (os.environ[name] for name in names)
    first_node = re.sub(r"\[(\d+)[^\]]*\]", r"\1", nodes).split(",")[0]
    return f"{first_node}:{20_000 + int(job) % 10_000}", int(tasks), int(task)


def several() -> bool:
    """Whether other processes take part."""
    return jax.distributed.is_initialized() and jax.process_count() > 1


def is_first() -> bool:
    """Whether this is the one process that logs and writes."""
    return not several() or jax.process_index() == 0


def from_all(value: Any) -> list[Any]:
    """Each process's small JSON `value`, in order."""
    if not several():
        return [value]
    message = np.frombuffer(json.dumps(value).ljust(_MESSAGE_BYTES).encode(), np.uint8)
    return [json.loads(row.tobytes()) for row in multihost_utils.process_allgather(message)]


def fetch(tree: Any) -> Any:
    """`tree`, in which every process can read the arrays that lie across all of them."""

    def whole(leaf: Any) -> Any:
        here = getattr(leaf, "is_fully_addressable", True)
        return leaf if here else multihost_utils.process_allgather(leaf, tiled=True)

    return jax.tree.map(whole, tree) if several() else tree


@contextlib.contextmanager
def together() -> Iterator[None]:
    """A block that fails in all processes if it fails in one."""
    try:
        yield
    except BaseException as error:
        from_all(str(error)[:500] or type(error).__name__)
        raise
    for process, failure in enumerate(from_all(None)):
        if failure:
            raise ProcessError(f"process {process} failed: {failure}")


def is_loss(error: BaseException) -> bool:
    """Whether the runtime raised `error` because it cannot reach another process."""
    return several() and bool(re.search("Gloo|NCCL|heartbeat", str(error)))


@contextlib.contextmanager
def watching_for_loss(advice: str | None) -> Iterator[None]:
    """A block in which the loss of another process gets a plain message."""
    try:
        yield
    except Exception as error:
        if not is_loss(error):
            raise
        message = "the connection to another process is lost"
        raise ProcessError(f"{message}; {advice}" if advice else message) from error


def check_same(settings: Mapping[str, Any]) -> None:
    """Refuse processes that were given different `settings`."""
    first, *others = from_all({k: zlib.crc32(repr(v).encode()) for k, v in settings.items()})
    for process, other in enumerate(others, 1):
        for name, _ in sorted(first.items() ^ other.items()):
            raise UsageError(f"processes 0 and {process} differ in {name}; start them alike")
