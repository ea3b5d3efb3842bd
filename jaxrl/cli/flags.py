"""Flags that several commands share, and the flags made from an agent's settings."""

import argparse
import inspect
import itertools
from collections.abc import Sequence
from typing import Any

from jaxrl.cli.parser import Parser
from jaxrl.core import Agent
from jaxrl.errors import UsageError
from jaxrl.experiments import setup
from jaxrl.text import number, shown

_SETUP_OPTIONS = list(inspect.signature(setup).parameters)


def leading_names(arguments: Sequence[str]) -> dict[str, Any]:
    """The agent and the environment, as far as they come before any flag."""
    words = itertools.takewhile(lambda word: not word.startswith("-"), arguments)
    return dict(zip(("agent", "env"), words, strict=False))


def take_names(options: dict[str, Any], known: dict[str, Any]) -> None:
    """Take the agent and the environment out of `options`. They must be those already `known`."""
    if any(options.pop(name, known.get(name)) != known.get(name) for name in ("agent", "env")):
        raise UsageError("give the agent and the environment first, before any flag")


def add_setup(parser: Parser) -> None:
    """The flags for `apply_setup`."""
    parser.add_number("--cores", "CPU cores to use; 1 is fastest for one small seed (default: all)")
    parser.add_argument(
        "--no-cache",
        dest="cache",
        action="store_false",
        help="keep no compiled programs in ~/.cache/jaxrl",
    )


def add_hosts(parser: Parser) -> None:
    """More flags for `apply_setup`, which join this process with others."""
    parser.add_argument("--coordinator", metavar="HOST:PORT", help="of process 0, for many hosts")
    parser.add_number("--processes", "how many processes train together")
    parser.add_number("--process-id", "which of them this is, from 0")
    parser.add_argument("--slurm", action="store_true", help="take those three from srun")
    parser.add_number("--host-timeout", "seconds until a silent process is lost (default: 60)")


def apply_setup(options: dict[str, Any]) -> None:
    """Call `jaxrl.setup`, and take its flags out of `options`."""
    setup(**{name: options.pop(name) for name in _SETUP_OPTIONS if name in options})


def add_env_params(parser: Parser) -> None:
    """The flag for `env_params`."""
    parser.add_argument(
        "--env-param",
        action="append",
        metavar="NAME=VALUE",
        help="change a parameter of the environment; may be repeated",
    )


def env_params(options: dict[str, Any]) -> dict[str, Any]:
    """The parameters by name, taken out of `options`."""
    params = {}
    for text in options.pop("env_param", ()):
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise UsageError(f"--env-param takes NAME=VALUE, got {text!r}")
        params[name] = value_of(value)
    return params


def value_of(text: str) -> Any:
    """A number, true, false, or else the text."""
    try:
        return number(text)
    except ValueError:
        return {"true": True, "false": False}.get(text.lower(), text)


def add_settings(parser: Parser, agent: Agent, without: Sequence[str] = ()) -> None:
    """A flag for each setting that text can give."""
    group = parser.add_argument_group(f"settings of {type(agent).__name__}")
    kinds: dict[Any, dict[str, Any]] = {
        float: {"type": number, "metavar": "X"},
        int: {"type": number, "metavar": "N"},
        tuple[int, ...]: {"type": number, "metavar": "N", "nargs": "*"},
        tuple[str, ...]: {"metavar": "KEY", "nargs": "*"},
        bool: {"action": argparse.BooleanOptionalAction},
    }
    for name, value in agent.settings().items():
        declared = agent.schema[name]
        choice = {"metavar": "|".join(declared.choices)} if declared.choices else None
        if name not in without and (options := kinds.get(declared.kind, choice)):
            default = shown(value).replace(",", " ")
            group.add_argument(
                "--" + name.replace("_", "-"),
                help=f"{declared.help} (default: {default})".replace("%", "%%"),
                **options,
            )
