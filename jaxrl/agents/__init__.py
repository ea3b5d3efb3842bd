"""The agents, one file a method."""

from jaxrl.agents.a2c import A2C
from jaxrl.agents.a3c import A3C
from jaxrl.agents.cacla import CACLA
from jaxrl.agents.ddpg import DDPG
from jaxrl.agents.dqn import DQN
from jaxrl.agents.monte_carlo_q import MonteCarloQ
from jaxrl.agents.ppo import PPO
from jaxrl.agents.pqn import PQN
from jaxrl.agents.q_actor_critic import QActorCritic
from jaxrl.agents.reinforce import Reinforce
from jaxrl.agents.sac import SAC
from jaxrl.agents.td3 import TD3
from jaxrl.agents.td_actor_critic import TDActorCritic
from jaxrl.agents.td_q import TDQ
from jaxrl.agents.trpo import TRPO
from jaxrl.core import Agent
from jaxrl.errors import unknown_name

AGENTS: dict[str, type[Agent]] = {
    "monte-carlo-q": MonteCarloQ,
    "td-q": TDQ,
    "dqn": DQN,
    "pqn": PQN,
    "reinforce": Reinforce,
    "q-actor-critic": QActorCritic,
    "td-actor-critic": TDActorCritic,
    "a2c": A2C,
    "a3c": A3C,
    "trpo": TRPO,
    "ppo": PPO,
    "cacla": CACLA,
    "ddpg": DDPG,
    "td3": TD3,
    "sac": SAC,
}


def agent_class(name: str) -> type[Agent]:
    """The class that the command line calls `name`."""
    if name not in AGENTS:
        raise unknown_name("agent", name, AGENTS)
    return AGENTS[name]


__all__ = [
    "A2C",
    "A3C",
    "AGENTS",
    "CACLA",
    "DDPG",
    "DQN",
    "PPO",
    "PQN",
    "SAC",
    "TD3",
    "TDQ",
    "TRPO",
    "Agent",
    "MonteCarloQ",
    "QActorCritic",
    "Reinforce",
    "TDActorCritic",
    "agent_class",
]
