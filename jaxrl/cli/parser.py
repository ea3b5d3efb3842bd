"""Argument parsing with one-line errors."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from jaxrl.errors import UsageError, unknown_name
from jaxrl.text import number


class Parser(argparse.ArgumentParser):
    """Raises `UsageError`, and knows no abbreviations, which a new flag would break.

    A flag that is not given is left out, so that its default stands in one place: the function.
    """

    def __init__(self, prog: str, description: str | None = None, **options: Any) -> None:
        super().__init__(
            prog,
            description=description,
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            **options,
        )
        # argparse would take -1e-3 for a flag, and so hide that the number is out of range.
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf)")

    def add_number(self, flag: str, help: str) -> None:
        """A flag that takes one number."""
        self.add_argument(flag, type=number, metavar="N", help=help)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)

    def parse(self, arguments: Sequence[str]) -> dict[str, Any]:
        """The arguments by name. A misspelt flag is refused with the nearest one."""
        parsed, unknown = self.parse_known_args(arguments)
        for word in unknown:
            if word.startswith("-"):
                raise unknown_name("flag", word.partition("=")[0], self._option_string_actions)
            raise UsageError(f"unexpected argument {word!r}")
        return vars(parsed)
