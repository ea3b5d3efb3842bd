"""The `jaxrl` command."""

import sys
from collections.abc import Sequence

from jaxrl.cli import list_command, train_command
from jaxrl.cli.parser import Parser
from jaxrl.errors import JaxrlError, UsageError, unknown_name

_COMMANDS = {"train": train_command, "list": list_command}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 2 for bad input, 1 for a failed seed, and else 0."""
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    try:
        if name in ("-h", "--help"):
            _overview().print_help()
            return 0
        if name not in _COMMANDS:
            raise unknown_name("command", name, _COMMANDS)
        return _COMMANDS[name].main(arguments)
    except JaxrlError as error:
        print(f"jaxrl: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print("jaxrl: interrupted", file=sys.stderr)
        return 130


def _overview() -> Parser:
    parser = Parser("jaxrl", "Functional reinforcement learning in JAX.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, command in _COMMANDS.items():
        commands.add_parser(name, help=command.__doc__)
    return parser
