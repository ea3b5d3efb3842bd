"""The errors that jaxrl raises on purpose. Each message is one line that names the cause."""

import difflib
from collections.abc import Iterable


class JaxrlError(Exception):
    """The base of the errors that jaxrl raises on purpose."""


class UsageError(JaxrlError, ValueError):
    """A setting, name, environment or folder that cannot work."""


class NonFiniteError(JaxrlError, FloatingPointError):
    """A NaN, an infinity or an episode that outlasted its time limit spoiled a seed."""


class StorageError(JaxrlError):
    """A file could not be written, as on a full disk."""


class ProcessError(JaxrlError):
    """Another process of the same run failed, or was lost."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a misspelt `name`, with the nearest of the `known` ones."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lowercase, n=1, cutoff=0.5)
    if nearest:
        return UsageError(f"unknown {kind} {name!r}; did you mean {by_lowercase[nearest[0]]!r}?")
    return UsageError(f"unknown {kind} {name!r}; choose from {', '.join(by_lowercase.values())}")
