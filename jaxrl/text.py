"""Stored numbers as people wrote them."""

from typing import Any

import numpy as np


def as_typed(value: Any) -> Any:
    """A numpy scalar as the shortest Python number that rounds to it; anything else as it is."""
    if isinstance(value, np.floating):
        return float(str(value))
    return value.item() if isinstance(value, np.generic) else value
