"""Train seeds of an agent on an environment, starting from its preset where there is one."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

from jaxrl.agents import AGENTS, agent_class
from jaxrl.cli.parser import Parser, add_settings, number
from jaxrl.cli.report import print_result, progress_bar
from jaxrl.core import Agent
from jaxrl.core.ranges import COUNT, NON_NEGATIVE
from jaxrl.envs import make_env
from jaxrl.errors import UsageError
from jaxrl.experiments import preset, setup, train
from jaxrl.experiments.presets import presets

_DEFAULT_STEPS = 500_000


def main(arguments: Sequence[str]) -> int:
    agent, steps = _starting_point(*_leading_names(arguments))
    options = _parser(agent, steps).parse(arguments)
    if agent is None:
        raise UsageError("give the agent and the environment first: jaxrl train ppo CartPole-v1")
    agent = agent.replace(**{name: options[name] for name in options.keys() & agent.schema.keys()})
    first = NON_NEGATIVE.integer("first_seed", options["first_seed"])
    seeds = range(first, first + COUNT.integer("seeds", options["seeds"]))

    setup(cores=options["cores"], cache=options["cache"])
    env = make_env(options["env"], dict(map(_env_param, options["env_param"])))
    with progress_bar(f"{options['agent']} {env.name}") as show, warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"seed \d+ failed")  # Listed with the result instead.
        run = train(
            agent,
            env,
            steps=options["steps"],
            seeds=seeds,
            eval_episodes=COUNT.integer("eval_episodes", options["eval_episodes"]),
            callback=show,
            out=options["out"],
        )
    print_result(run, int(options["eval_episodes"]))
    for failure in run.failures.values():
        print(f"jaxrl: {failure}", file=sys.stderr)
    return 1 if run.failures else 0


def _leading_names(arguments: Sequence[str]) -> list[str | None]:
    """The agent and the environment, which decide the other flags and their defaults."""
    names: list[str | None] = [None, None]
    for position, word in enumerate(arguments[:2]):
        if word.startswith("-"):
            break
        names[position] = word
    if names[0] and not names[1] and not {"-h", "--help"} & set(arguments):
        raise UsageError(f"give the environment next: jaxrl train {names[0]} CartPole-v1")
    return names


def _starting_point(agent: str | None, env: str | None) -> tuple[Agent | None, int]:
    if agent is None:
        return None, _DEFAULT_STEPS
    if env in presets(agent):
        return preset(agent, env)
    return agent_class(agent)(), _DEFAULT_STEPS


def _parser(agent: Agent | None, steps: int) -> Parser:
    parser = Parser(
        "jaxrl train",
        __doc__,
        usage="jaxrl train AGENT ENV [flags]",
        epilog="`jaxrl train AGENT ENV --help` shows the agent's settings on that environment.",
    )
    parser.add_argument("agent", metavar="AGENT", help=", ".join(AGENTS))
    parser.add_argument("env", metavar="ENV", help="a name from `jaxrl list`")

    def add_number(flag: str, default: int | None, help: str) -> None:
        suffix = "" if default is None else f" (default: {default})"
        parser.add_argument(flag, type=number, default=default, metavar="N", help=help + suffix)

    add_number("--steps", steps, "environment steps per seed")
    add_number("--seeds", 1, "how many seeds to train at once")
    add_number("--first-seed", 0, "the first of the consecutive seeds")
    add_number("--eval-episodes", 100, "greedy episodes per seed at the end")
    add_number("--cores", None, "CPU cores to use; 1 is fastest for one small seed (default: all)")
    parser.add_argument(
        "--env-param",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change a parameter of the environment; may be repeated",
    )
    parser.add_argument("--out", metavar="DIR", help="an empty or new folder for summary.json")
    parser.add_argument(
        "--no-cache",
        dest="cache",
        action="store_false",
        help="keep no compiled programs in ~/.cache/jaxrl",
    )
    if agent is not None:
        add_settings(parser, agent)
    return parser


def _env_param(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise UsageError(f"--env-param takes NAME=VALUE, got {text!r}")
    try:
        return name, number(value)
    except ValueError:
        return name, {"true": True, "false": False}.get(value.lower(), value)
