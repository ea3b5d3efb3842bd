"""The agents, one file a method."""

from jaxrl.agents.dqn import DQN
from jaxrl.agents.ppo import PPO
from jaxrl.agents.replay_agent import ReplayAgent
from jaxrl.core import Agent
from jaxrl.errors import unknown_name

AGENTS: dict[str, type[Agent]] = {"dqn": DQN, "ppo": PPO}


def agent_class(name: str) -> type[Agent]:
    """The class that the command line calls `name`."""
    if name not in AGENTS:
        raise unknown_name("agent", name, AGENTS)
    return AGENTS[name]


__all__ = ["AGENTS", "DQN", "PPO", "ReplayAgent", "agent_class"]
