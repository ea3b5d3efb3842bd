"""Whether a batch fits in the devices' memory."""

from collections.abc import Sequence
from typing import Any

import jax
import psutil

from jaxrl.errors import UsageError
from jaxrl.experiments import cluster


class TooLargeError(UsageError):
    """A batch needs more memory than there is. `share` of it would fit."""

    share: float


def array_bytes(shapes: Any) -> int:
    """The size of all arrays in a tree."""
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))


def free_bytes(devices: Sequence[Any]) -> float:
    """The memory that `devices` have left, together."""
    if devices[0].platform == "cpu":
        return psutil.virtual_memory().available
    every = [device.memory_stats() or {} for device in devices]
    return sum(one.get("bytes_limit", float("inf")) - one.get("bytes_in_use", 0) for one in every)


def check_memory(need: int, devices: Sequence[Any], seeds: int, share: float = 1.0) -> None:
    """Refuse `need` more bytes, spread over `devices`, above this `share` of what is free."""
    own = [device for device in devices if device.process_index == jax.process_index()]
    room = share * min(cluster.from_all(free_bytes(own) * len(devices) / len(own)))
    if need > room:
        error = TooLargeError(
            f"training {seeds} seed(s) needs {need / 1e9:,.1f} GB, but "
            f"{room / 1e9:,.1f} GB are available; lower seeds, num_envs, buffer_size or, for "
            "whole episodes, the time limit"
        )
        error.share = room / need
        raise error
