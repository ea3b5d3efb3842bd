"""Spaces from those of gymnax and Gymnasium, whose classes have the same names."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.envs.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space
from jaxrl.errors import UsageError

# gymnax writes "no bound" as the largest float32.
_UNBOUNDED = 1e38


def observation_space(declared: Any, emitted: Any) -> Space:
    """The space of `emitted`, an observation or its shapes. Declared dtypes are often wrong."""
    declared_parts = getattr(declared, "spaces", None)

    def part(name: Any) -> Space:
        known = declared_parts and (isinstance(name, int) or name in declared_parts)
        return observation_space(declared_parts[name] if known else None, emitted[name])  # type: ignore[index]

    if isinstance(emitted, Mapping):
        return Dict({name: part(name) for name in emitted})
    if isinstance(emitted, tuple) and not _is(declared, "Box"):
        return Dict(tuple(map(part, range(len(emitted)))))
    array = emitted if hasattr(emitted, "dtype") else np.asarray(emitted)
    if array.dtype.kind not in "biufV":
        raise UsageError(
            "an observation must be an array of numbers, or a dict or a tuple of those, "
            f"not a {type(emitted).__name__}"
        )
    if (_is(declared, "Discrete") and array.size == 1) or _is(declared, "MultiDiscrete"):
        return action_space(declared)
    dtype = np.bool_ if _is(declared, "MultiBinary") else array.dtype
    return Box(tuple(array.shape), jax.dtypes.canonicalize_dtype(dtype))


def action_space(declared: Any) -> Space:
    """The space that `declared` stands for. Its bounds may be traced."""
    if isinstance(declared, Space):
        return declared
    if _is(declared, "Discrete"):
        return Discrete(int(declared.n), int(getattr(declared, "start", 0)))
    if _is(declared, "MultiDiscrete"):
        return MultiDiscrete(declared.nvec, declared.start if np.any(declared.start) else 0)
    if _is(declared, "MultiBinary"):
        return MultiBinary(declared.shape)
    if not _is(declared, "Box") or np.dtype(declared.dtype).kind != "f":
        raise UsageError(
            f"actions must be Discrete, MultiDiscrete, MultiBinary or a float Box, not {declared}"
        )
    shape = tuple(int(length) for length in np.atleast_1d(declared.shape))

    def bound(value: Any) -> Any:
        # numpy compiles nothing, but cannot take a traced parameter.
        xp = jnp if isinstance(value, jax.core.Tracer) else np
        value = xp.broadcast_to(xp.asarray(value, np.float32), shape)
        return xp.where(abs(value) > _UNBOUNDED, xp.copysign(np.float32("inf"), value), value)

    return Box(shape, np.dtype(np.float32), bound(declared.low), bound(declared.high))


def as_element(space: Space, obs: Any) -> Any:
    """`obs` with the shapes and dtypes of `space`."""
    return space.map(lambda part, x: jnp.asarray(x, part.spec.dtype).reshape(part.spec.shape), obs)


def _is(declared: Any, kind: str) -> bool:
    return any(cls.__name__ == kind for cls in type(declared).__mro__)
