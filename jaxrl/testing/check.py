"""`check_agent`."""

from typing import Any

import numpy as np

from jaxrl.core import Agent
from jaxrl.envs import Box, Discrete, Space
from jaxrl.errors import JaxrlError, UsageError
from jaxrl.testing.answers import GAMMA, answer_failures
from jaxrl.testing.contract import contract_failures
from jaxrl.testing.probes import wander

_ACTIONS: dict[str, Space] = {
    "discrete": Discrete(3),
    "continuous": Box((1,), low=np.float32(2), high=np.float32(6)),
}
# Given to an agent that has them, so that it settles quickly on the plain discounted values.
_PROBE_SETTINGS = {
    "learning_rate": 0.01,
    "anneal_learning_rate": True,
    "hidden": (32,),
    "activation": "swish",  # A smooth Q has its peak in the right place.
    "warmup_steps": 0,
    "target_period": 64,
    "tau": 0.2,
    "average_reward": False,
}


class CheckError(JaxrlError, AssertionError):
    """A check found faults in its `subject`. `failures` holds one sentence for each."""

    def __init__(self, subject: str, failures: list[str]) -> None:
        super().__init__(subject, failures)
        self.failures = failures

    def __str__(self) -> str:
        return "\n".join(f"{self.args[0]} {failure}" for failure in self.failures)


class AgentCheckError(CheckError):
    """`check_agent` found faults."""


def check_agent(
    agent: Agent,
    *,
    actions: str | None = None,
    steps: int | None = None,
    tolerance: float = 0.03,
    **settings: Any,
) -> None:
    """Raise `AgentCheckError`, which says in words what is wrong, unless `agent` passes.

    It must work under jit, vmap and scan, and learn the known answers of the probes. For those it
    gets γ = 0.9, a small network and a large learning rate.

    Args:
        actions: "discrete" or "continuous"; by default, each that the agent takes.
        steps: Environment steps on each probe; by default 2,000 rollouts, within 40,000–200,000.
            An agent with `epochs` gets fewer to find the best action.
        tolerance: The relative error that a learned value may have.
        settings: Changes to the agent that come after those for the probes.
    """
    if not isinstance(agent, Agent):
        raise UsageError(f"expected an agent, such as jaxrl.PPO(), got {agent!r}")
    fitting = [kind for kind, space in _ACTIONS.items() if agent.fits(space)]
    if not fitting or actions not in (None, *fitting):
        raise UsageError(f"actions must be a kind that the agent takes, {fitting}, got {actions!r}")
    if "gamma" in settings:
        raise UsageError(f"gamma cannot be set: the probes' answers are those of γ = {GAMMA}")
    known = {name: value for name, value in _PROBE_SETTINGS.items() if name in agent.schema}
    agent = agent.replace(**known | settings, gamma=GAMMA)
    if steps is None:
        steps = int(np.clip(2000 * agent.steps_per_rollout, 40_000, 200_000))
    for kind in fitting if actions is None else [actions]:
        space = _ACTIONS[kind]
        failures = contract_failures(agent, wander(space))
        if failures := failures or answer_failures(agent, space, steps, tolerance):
            raise AgentCheckError(f"{type(agent).__name__}, with {kind} actions,", failures)
