"""The `jaxrl` command."""

import atexit
import gc
import pkgutil
import sys
from collections.abc import Sequence

from jaxrl.cli.parser import Parser
from jaxrl.errors import JaxrlError, UsageError, unknown_name

# Each is imported only when it runs, so that the overview need not wait for JAX.
_COMMANDS = {
    "train": (
        "training_commands:train",
        "Train seeds of an agent on an environment, starting from its preset where there is one.",
    ),
    "sweep": (
        "training_commands:sweep",
        "Train a grid or a random search of settings on all seeds, and rank them.",
    ),
    "resume": ("training_commands:resume", "Finish a run or a sweep from its last checkpoint."),
    "compare": (
        "analysis_commands:compare",
        "Print the final returns of runs, by task and method, with intervals.",
    ),
    "plot": ("analysis_commands:plot", "Draw learning curves with bands, or performance profiles."),
    "eval": (
        "policy_commands:evaluate",
        "Score the stored policies, on their environment or on a changed one.",
    ),
    "render": ("policy_commands:render", "Draw an episode of a stored policy as a GIF."),
    "export": (
        "policy_commands:export",
        "Write a stored policy as a file that runs without jaxrl.",
    ),
    "bench": (
        "bench_command:main",
        "Measure how fast this machine trains, against the numbers of seeds and environments.",
    ),
    "list": ("list_command:main", "List the agents, presets and environments."),
}


def program() -> None:
    """`main`, as a process of its own."""
    # Imports and traces make a million objects that all stay, and which Python would keep looking
    # through for garbage, and then take apart one by one at the end.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.exit(main())


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 2 for bad input, 1 for a failure, and else 0."""
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    try:
        if name in ("-h", "--help"):
            _overview().print_help()
            return 0
        if name not in _COMMANDS:
            raise unknown_name("command", name, _COMMANDS)
        function, summary = _COMMANDS[name]
        command = pkgutil.resolve_name(f"jaxrl.cli.{function}")
        return command(Parser(f"jaxrl {name}", summary), arguments)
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
    for name, (_, summary) in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
