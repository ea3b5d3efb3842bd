"""Equality by content, so that an equal environment made anew does not compile again."""

from typing import Any

import jax
import numpy as np


class ByContent:
    """Holds an environment object, and compares by its class and attributes."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self._content = _content(value, ())
        self._hash = hash(self._content)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByContent) and self._content == other._content

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return type(self.value).__name__


def _content(value: Any, parents: tuple[int, ...]) -> Any:
    if id(value) in parents:
        return parents.index(id(value))
    if isinstance(value, np.ndarray | jax.Array) and not isinstance(value, jax.core.Tracer):
        if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
            value = jax.random.key_data(value)  # type: ignore[arg-type]
        return value.dtype, value.shape, np.asarray(value).tobytes()
    if _is_environment_or_space(value):
        leaves, structure = jax.tree.flatten(vars(value))
        return type(value), structure, tuple(_content(x, (*parents, id(value))) for x in leaves)
    try:
        hash(value)
    except TypeError:
        # The holder keeps the object alive, so nothing else can take its address.
        return id(value)
    return type(value), value


def _is_environment_or_space(value: Any) -> bool:
    if isinstance(value, type) or not hasattr(value, "__dict__"):
        return False
    return hasattr(value, "step") or hasattr(value, "contains")
