"""Argument parsing with one-line errors, and flags made from an agent's settings."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from jaxrl.core import Agent
from jaxrl.errors import UsageError, unknown_name


class Parser(argparse.ArgumentParser):
    """Raises `UsageError`, and knows no abbreviations, which a new flag would break."""

    def __init__(self, prog: str, description: str | None = None, **options: Any) -> None:
        super().__init__(prog, description=description, allow_abbrev=False, **options)
        # argparse would take -1e-3 for a flag, and so hide that the number is out of range.
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf)")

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


def number(text: str) -> int | float:
    """A number as people type it: 100000, 100_000 or 1e5."""
    return int(text) if re.fullmatch(r"[-+]?[\d_]+", text) else float(text)


def add_settings(parser: Parser, agent: Agent) -> None:
    """A flag for each setting that text can give. Only the flags that are used are parsed."""
    group = parser.add_argument_group(f"settings of {type(agent).__name__}")
    kinds: dict[Any, dict[str, Any]] = {
        float: {"type": number, "metavar": "X"},
        int: {"type": number, "metavar": "N"},
        tuple[int, ...]: {"type": number, "metavar": "N", "nargs": "*"},
        bool: {"action": argparse.BooleanOptionalAction},
    }
    for name, value in agent.settings().items():
        declared = agent.schema[name]
        choice = {"metavar": "|".join(declared.choices)} if declared.choices else None
        if options := kinds.get(declared.kind, choice):
            group.add_argument(
                "--" + name.replace("_", "-"),
                default=argparse.SUPPRESS,
                help=f"{declared.help} (default: {_shown(value)})".replace("%", "%%"),
                **options,
            )


def _shown(value: Any) -> str:
    if value is None:
        return "unset"
    if isinstance(value, tuple):
        return " ".join(map(str, value)) or "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    return str(value).removesuffix(".0")
