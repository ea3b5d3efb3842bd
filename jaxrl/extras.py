"""Importing what an extra installs."""

import importlib
import shlex
from importlib import metadata
from typing import Any

from jaxrl.errors import UsageError


def require(module: str, extra: str) -> Any:
    """The `module`, or an error with the command that installs the packages of `extra`."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        marked = (line.partition(";") for line in metadata.requires("jaxrl") or ())
        packages = [name.strip() for name, _, marker in marked if f"'{extra}'" in marker]
        raise UsageError(
            f"{error.name} is missing; install jaxrl's {extra} extra with: "
            f"pip install {shlex.join(packages)}"
        ) from error
