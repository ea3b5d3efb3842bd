"""Records packed into rows, so that one write stores a record and one gather fetches it."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_WORD = "uint32"


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where each leaf of a record lies in its rows.

    Leaves of four bytes, and lone flags, share one row of 32-bit words. Any other dtype gets a
    row of its own, so that images stay one byte a pixel.
    """

    structure: Any
    leaves: tuple[jax.ShapeDtypeStruct, ...]

    @classmethod
    def of(cls, record: Any) -> Self:
        """The layout of one `record`, a pytree of arrays or of `jax.ShapeDtypeStruct`."""
        leaves, structure = jax.tree.flatten(record)
        return cls(structure, tuple(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in leaves))

    @property
    def row_bytes(self) -> int:
        """The bytes that one record takes."""
        return sum(spec.size * jnp.dtype(_group(spec)).itemsize for spec in self.leaves)

    def zeros(self, count: int) -> dict[str, Array]:
        """`count` empty rows: `[count, width]` by dtype."""
        widths: dict[str, int] = {}
        for spec in self.leaves:
            widths[_group(spec)] = widths.get(_group(spec), 0) + spec.size
        return {group: jnp.zeros((count, width), group) for group, width in widths.items()}

    def pack(self, records: Any, count: int) -> dict[str, Array]:
        """The rows of `count` records, whatever their leading axes."""
        columns: dict[str, list[Array]] = {}
        for spec, leaf in zip(self.leaves, self.structure.flatten_up_to(records), strict=True):
            leaf = leaf.astype(spec.dtype).reshape(count, spec.size)
            columns.setdefault(_group(spec), []).append(_convert(leaf, _group(spec)))
        return {group: jnp.concatenate(parts, axis=1) for group, parts in columns.items()}

    def unpack(self, rows: dict[str, Array]) -> Any:
        """The records in `rows` `[..., width]`, with the same leading axes."""
        used = dict.fromkeys(rows, 0)
        leaves = []
        for spec in self.leaves:
            group = _group(spec)
            start = used[group]
            used[group] += spec.size
            columns = _convert(rows[group][..., start : used[group]], spec.dtype)
            leaves.append(columns.reshape(columns.shape[:-1] + spec.shape))
        return self.structure.unflatten(leaves)


def _group(spec: jax.ShapeDtypeStruct) -> str:
    lone_flag = spec.dtype == bool and spec.shape == ()
    return _WORD if spec.dtype.itemsize == 4 or lone_flag else spec.dtype.name


def _convert(array: Array, dtype: Any) -> Array:
    if array.dtype.itemsize == np.dtype(dtype).itemsize == 4:
        return jax.lax.bitcast_convert_type(array, dtype)
    return array.astype(dtype)
