"""Numbers and tables as people write them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def as_typed(value: Any) -> Any:
    """An array of one number as the shortest Python number that rounds to it; else `value`."""
    import jax  # Here, so that the command line's overview need not wait for it.

    if isinstance(value, np.ndarray | jax.Array) and not isinstance(value, jax.core.Tracer):
        value = value if value.ndim else np.asarray(value)[()]
    if isinstance(value, np.floating):
        return float(str(value))
    return value.item() if isinstance(value, np.generic) else value


def number(text: str) -> int | float:
    """A number as people type it: 100000, 100_000 or 1e5."""
    return int(text) if re.fullmatch(r"[-+]?[\d_]+", text) else float(text)


def shown(value: Any) -> str:
    """A setting's value, as short as it can be typed."""
    if value is None:
        return "unset"
    if isinstance(value, tuple | list):
        return ",".join(map(shown, value)) or "none"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def assignments(values: Mapping[str, Any]) -> str:
    """Settings as `gamma=0.9 hidden=64,64`."""
    return " ".join(f"{name}={shown(value)}" for name, value in values.items())


def aligned(rows: Sequence[Mapping[str, Any]]) -> str:
    """A table in plain text, headed by the keys of its `rows`."""
    lines = [list(rows[0]), *([str(cell) for cell in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
