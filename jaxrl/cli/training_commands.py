"""`jaxrl train`, `sweep` and `resume`."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from jaxrl import experiments
from jaxrl.agents import AGENTS
from jaxrl.cli import flags
from jaxrl.cli.parser import Parser
from jaxrl.cli.report import print_result, progress_bar
from jaxrl.core import Agent
from jaxrl.errors import UsageError
from jaxrl.experiments import cluster
from jaxrl.experiments.storage import settings_file
from jaxrl.experiments.storage.folder import Folder
from jaxrl.text import number


def train(parser: Parser, arguments: Sequence[str]) -> int:
    """`jaxrl train`."""
    parser.add_argument(
        "--loggers", nargs="*", metavar="NAME", help="also log to tensorboard or wandb; needs --out"
    )
    parser.add_number("--shards", "devices that each seed is split over (default: 1)")
    settings = _settings(parser, arguments)
    for key in settings.keys() & settings_file.SEARCH_KEYS:
        raise UsageError(f"the settings have {key}, so they are for jaxrl sweep")
    return _carry_out(experiments.train, settings, **settings_file.arguments_from(settings))


def sweep(parser: Parser, arguments: Sequence[str]) -> int:
    """`jaxrl sweep`."""
    parser.add_argument(
        "--vary",
        action="append",
        nargs="+",
        metavar=("NAME", "VALUE"),
        help="a setting or env.NAME and its values, such as: hidden 64,64 256; or a range for "
        "--samples, such as: learning_rate log:1e-4:1e-2, gamma uniform:0.9:1; may be repeated",
    )
    parser.add_number("--samples", "members to draw at random (default: the whole grid)")
    parser.add_number("--search-seed", "decides those draws (default: 0)")
    parser.add_number("--at-once", "most seeds to train together (default: all that fit)")
    settings = _settings(parser, arguments)
    if "vary" not in settings:
        raise UsageError("give something to vary, such as: --vary learning_rate 1e-3 3e-3")
    for key in settings.keys() & settings_file.TRAIN_KEYS:
        raise UsageError(f"a sweep has no {key}; that setting is for jaxrl train")
    return _carry_out(experiments.sweep, settings, **settings_file.arguments_from(settings))


def resume(parser: Parser, arguments: Sequence[str]) -> int:
    """`jaxrl resume`."""
    parser.add_argument("folder", metavar="DIR")
    parser.add_number("--devices", "most devices to use (default: on CPU, as many as before)")
    flags.add_setup(parser)
    flags.add_hosts(parser)
    options = parser.parse(arguments)
    settings = Folder.open(options["folder"]).settings
    flags.apply_setup(options)
    return _carry_out(experiments.resume, settings, **options)


def _carry_out(function: Callable[..., Any], settings: dict[str, Any], **arguments: Any) -> int:
    if not cluster.is_first():
        function(**arguments)
        return 0
    with progress_bar(f"{settings['agent']} {settings['env']}") as show:
        result = function(**arguments, callback=show)
    return print_result(result)


def _settings(parser: Parser, arguments: Sequence[str]) -> dict[str, Any]:
    """The flags on top of any settings file. It also sets the process up."""
    settings = _leading_settings(parser.prog, arguments)
    agent, steps = None, settings_file.DEFAULT_STEPS
    if "agent" in settings:
        agent, steps = settings_file.starting_point(_defaults_only(settings))
    _add_run_flags(parser, steps)
    if agent is not None:
        flags.add_settings(parser, agent)
    options = parser.parse(arguments)
    if "config" not in options and ("agent" not in settings or "env" not in settings):
        wanted = "the environment next" if agent else "the agent and the environment first"
        raise UsageError(f"give {wanted}: {parser.prog} {settings.get('agent', 'ppo')} CartPole-v1")
    flags.take_names(options, settings)
    options.pop("config", None)
    options["env_params"] = flags.env_params(options)
    if "vary" in options:
        options["vary"] = _varied(options["vary"], agent)
    flags.apply_setup(options)
    return settings_file.on_top(settings, options)


def _leading_settings(command: str, arguments: Sequence[str]) -> dict[str, Any]:
    """The file, the agent and the environment, which decide the other flags and their defaults."""
    first = Parser(command, add_help=False)
    first.add_argument("--config")
    first.add_argument("--preset", action=argparse.BooleanOptionalAction)
    found = vars(first.parse_known_args(arguments)[0])
    settings = settings_file.read_file(found.pop("config")) if "config" in found else {}
    return settings | found | flags.leading_names(arguments)


def _defaults_only(settings: dict[str, Any]) -> dict[str, Any]:
    """Without the file's own settings, which may be valid only together with the flags."""
    return {name: settings[name] for name in settings.keys() & {"agent", "env", "preset"}}


def _add_run_flags(parser: Parser, steps: int) -> None:
    parser.usage = f"{parser.prog} AGENT ENV [flags]\n       {parser.prog} --config FILE [flags]"
    parser.epilog = (
        f"`{parser.prog} AGENT ENV --help` shows the agent's settings on that environment."
    )
    parser.add_argument("agent", nargs="?", metavar="AGENT", help=", ".join(AGENTS))
    parser.add_argument("env", nargs="?", metavar="ENV", help="a name from `jaxrl list`")
    parser.add_argument("--config", metavar="FILE", help="settings in TOML; flags go on top")
    parser.add_argument(
        "--preset",
        action=argparse.BooleanOptionalAction,
        help="start from the preset (default: true)",
    )
    parser.add_number("--steps", f"environment steps per seed (default: {steps})")
    parser.add_number("--seeds", "how many seeds to train at once (default: 1)")
    parser.add_number("--first-seed", "the first of the consecutive seeds (default: 0)")
    parser.add_number(
        "--eval-episodes",
        "greedy episodes per seed in an evaluation (default: 100; 10 on the host)",
    )
    parser.add_number("--eval-every", "steps between evaluations; 0 for only the final one")
    parser.add_number("--log-every", "steps between rows of the log (default: steps / 100)")
    flags.add_env_params(parser)
    parser.add_argument(
        "--out", metavar="DIR", help="a folder for settings, metrics and checkpoints"
    )
    parser.add_number("--checkpoint-every", "steps between checkpoints (default: one a minute)")
    flags.add_setup(parser)
    flags.add_hosts(parser)


def _varied(given: list[list[str]], agent: Agent | None) -> dict[str, Any]:
    vary: dict[str, Any] = {}
    for first, *texts in given:
        name, *attached = first.split("=", 1)
        name, texts = name.replace("-", "_"), attached + texts
        if name in vary:
            raise UsageError(f"--vary names {name} twice; give all its values at once")
        declared = agent.schema.get(name) if agent else None
        if len(texts) == 1 and ":" in texts[0]:
            vary[name] = texts[0]
        elif declared and declared.kind == tuple[int, ...]:
            vary[name] = [_widths(name, text) for text in texts]
        else:
            vary[name] = [flags.value_of(text) for text in texts]
    return vary


def _widths(name: str, text: str) -> list[Any]:
    try:
        return [] if text == "none" else [number(width) for width in text.split(",")]
    except ValueError:
        raise UsageError(
            f"a value of {name} is widths such as 64,64, or none; got {text!r}"
        ) from None
