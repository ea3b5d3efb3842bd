"""`jaxrl list`."""

import inspect
from collections import defaultdict
from collections.abc import Sequence

from rich.columns import Columns
from rich.console import Console
from rich.table import Table

from jaxrl.agents import AGENTS
from jaxrl.cli.parser import Parser
from jaxrl.envs import Box, Discrete, MultiDiscrete, environment_names
from jaxrl.experiments.presets import presets

_ACTIONS = {Discrete: "discrete", MultiDiscrete: "multiple", Box: "continuous"}


def main(parser: Parser, arguments: Sequence[str]) -> int:
    """`jaxrl list`."""
    parser.parse(arguments)
    agents = Table("Agent", "Actions", "Method", box=None, pad_edge=False)
    tuned = defaultdict(list)
    for name, agent in AGENTS.items():
        actions = ", ".join(_ACTIONS[kind] for kind in agent.action_spaces)
        agents.add_row(name, actions, (inspect.getdoc(agent) or "").partition(":")[0])
        for env in presets(name):
            tuned[env].append(name)
    with_presets = Table("Presets for", "Agents", box=None, pad_edge=False)
    for env, names in sorted(tuned.items()):
        with_presets.add_row(env, ", ".join(names))
    console = Console(highlight=False)
    console.print(agents, "", with_presets)
    console.print("\n[bold]Environments")
    console.print(Columns(sorted(environment_names()), padding=(0, 2), column_first=True))
    console.print("\nAlso gymnasium/ID, such as gymnasium/ALE/Pong-v5; brax/NAME; playground/NAME")
    return 0
