"""The `jaxrl` command."""

import sys
from collections.abc import Sequence

from jaxrl.cli import analysis_commands, list_command, policy_commands, training_commands
from jaxrl.cli.parser import Parser
from jaxrl.errors import JaxrlError, UsageError, unknown_name

_COMMANDS = {
    "train": training_commands.train,
    "sweep": training_commands.sweep,
    "resume": training_commands.resume,
    "compare": analysis_commands.compare,
    "plot": analysis_commands.plot,
    "eval": policy_commands.evaluate,
    "render": policy_commands.render,
    "export": policy_commands.export,
    "list": list_command.main,
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 2 for bad input, 1 for a failure, and else 0."""
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    try:
        if name in ("-h", "--help"):
            _overview().print_help()
            return 0
        if name not in _COMMANDS:
            raise unknown_name("command", name, _COMMANDS)
        command = _COMMANDS[name]
        return command(Parser(f"jaxrl {name}", command.__doc__), arguments)
    except JaxrlError as error:
        print(f"jaxrl: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt as stop:
        print("jaxrl:", *getattr(stop, "__notes__", ["interrupted"]), file=sys.stderr)
        return 130
    except SystemExit as stop:
        for note in getattr(stop, "__notes__", ()):
            print("jaxrl:", note, file=sys.stderr)
        raise


def _overview() -> Parser:
    parser = Parser("jaxrl", "Functional reinforcement learning in JAX.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, command in _COMMANDS.items():
        commands.add_parser(name, help=command.__doc__)
    return parser
