"""List the agents, presets and environments."""

import inspect
from collections.abc import Sequence

from rich.columns import Columns
from rich.console import Console
from rich.table import Table

from jaxrl.agents import AGENTS
from jaxrl.cli.parser import Parser
from jaxrl.envs import Box, Discrete, environment_names
from jaxrl.experiments.presets import presets

_ACTIONS = {Discrete: "discrete", Box: "continuous"}


def main(arguments: Sequence[str]) -> int:
    Parser("jaxrl list", __doc__).parse(arguments)
    table = Table("Agent", "Actions", "Method", "Presets", box=None, pad_edge=False)
    for name, agent in AGENTS.items():
        actions = ", ".join(_ACTIONS[space] for space in agent.action_spaces)
        method = (inspect.getdoc(agent) or "").partition(":")[0]
        table.add_row(name, actions, method, ", ".join(presets(name)))
    console = Console(highlight=False)
    console.print(table)
    console.print("\n[bold]Environments")
    console.print(Columns(sorted(environment_names()), padding=(0, 2), column_first=True))
    return 0
