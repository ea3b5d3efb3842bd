"""`jaxrl bench`."""

import json
from collections.abc import Sequence

import jax

from jaxrl.cli import flags
from jaxrl.cli.parser import Parser
from jaxrl.core.checks import check_trainable
from jaxrl.core.ranges import COUNT, POSITIVE
from jaxrl.envs import make_env
from jaxrl.experiments.memory import TooLargeError
from jaxrl.experiments.storage.settings_file import starting_point
from jaxrl.experiments.throughput import throughput
from jaxrl.text import number

_SEEDS, _NUM_ENVS, _SECONDS = (1, 16, 256), (4, 64), 2
_LINE = "{:>6} {:>13} {:>14} {:>14} {:>11}"


def main(parser: Parser, arguments: Sequence[str]) -> int:
    """`jaxrl bench`."""
    names = {"agent": "ppo", "env": "CartPole-v1"} | flags.leading_names(arguments)
    agent, _ = starting_point(names | {"preset": False})
    parser.add_argument("agent", nargs="?", metavar="AGENT", help="(default: ppo)")
    parser.add_argument("env", nargs="?", metavar="ENV", help="(default: CartPole-v1)")
    for flag, what, default in (
        ("--seeds", "seeds", _SEEDS),
        ("--num-envs", "environments a seed", _NUM_ENVS),
    ):
        help = f"the numbers of {what} to try (default: {' '.join(map(str, default))})"
        parser.add_argument(flag, type=number, nargs="+", metavar="N", default=default, help=help)
    parser.add_number("--seconds", f"how long to time each pair (default: {_SECONDS})")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each pair")
    flags.add_env_params(parser)
    flags.add_setup(parser)
    flags.add_settings(parser, agent, without=["num_envs"])
    options = parser.parse(arguments)
    flags.take_names(options, names)
    all_seeds = [COUNT.integer("seeds", count) for count in options.pop("seeds")]
    seconds, as_json = options.pop("seconds", _SECONDS), options.pop("json", False)
    POSITIVE.check("seconds", seconds)
    flags.apply_setup(options)
    env = make_env(names["env"], flags.env_params(options))
    agents = [agent.replace(**options | {"num_envs": count}) for count in options["num_envs"]]
    check_trainable(agent, env)

    devices = f"{jax.local_device_count()} × {jax.local_devices()[0].device_kind}"
    if not as_json:
        print(f"{names['agent']} on {names['env']}; {devices}; jax {jax.__version__}")
        print(_LINE.format("seeds", "environments", "steps/s", "for each seed", "compile, s"))
    for agent in agents:
        for seeds in all_seeds:
            row = names | {"devices": devices, "seeds": seeds, "num_envs": agent.num_envs}
            try:
                speed, compiling = found = throughput(agent, env, seeds=seeds, seconds=seconds)
                row |= found._asdict()
                cells = f"{speed:,.0f}", f"{speed / seeds:,.0f}", f"{compiling:.1f}"
            except TooLargeError as error:
                row["error"], cells = str(error), ("too large", "", "")
            line = json.dumps(row) if as_json else _LINE.format(seeds, agent.num_envs, *cells)
            print(line, flush=True)
    return 0
