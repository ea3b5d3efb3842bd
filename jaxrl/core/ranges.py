"""The values that a numeric setting may take."""

import dataclasses
import math
from typing import Any

import numpy as np

from jaxrl.errors import UsageError


@dataclasses.dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`. `ends` says which of the two belong, as in "[)"."""

    low: float = -math.inf
    high: float = math.inf
    ends: str = "[]"
    whole: bool = False

    def __str__(self) -> str:
        low, high = (f"{end:,.10g}".replace(",", "_") for end in (self.low, self.high))
        kind = "a whole number" if self.whole else "a number"
        return f"{kind} in {self.ends[0]}{low}, {high}{self.ends[1]}"

    def check(self, name: str, value: Any) -> None:
        """Refuse `value` unless every number in it lies in the range."""
        array = np.asarray(value)
        if array.dtype.kind in "iuf":
            above = array >= self.low if self.ends[0] == "[" else array > self.low
            below = array <= self.high if self.ends[1] == "]" else array < self.high
            if np.all(above & below & ((array == np.floor(array)) | (not self.whole))):
                return
        shown = repr(value) if isinstance(value, str) else " ".join(str(value).split())
        raise UsageError(f"{name} must be {self}, got {shown}")

    def integer(self, name: str, value: Any) -> int:
        """`value` as one int in the range; 1e6 counts as whole."""
        if np.ndim(value):
            raise UsageError(f"{name} must be one whole number, got {np.size(value)} values")
        dataclasses.replace(self, whole=True).check(name, value)
        return int(value)


FINITE = Range(ends="()")
UNIT = Range(0, 1)
NON_NEGATIVE = Range(0, ends="[)")
POSITIVE = Range(0, ends="()")
LIMIT = Range(0, ends="(]")  # inf means no limit
COUNT = Range(1, ends="[)")
RATE = Range(0, 1, "(]")
# Periods are float32 leaves like any other number, and so are exact up to 2²⁴.
PERIOD = Range(1, 2**24, whole=True)
DELAY = Range(0, 2**24, whole=True)
