"""Tuned settings: one TOML file an agent, with one table an environment."""

import tomllib
from importlib import resources
from typing import Any

from jaxrl.agents import agent_class
from jaxrl.core import Agent
from jaxrl.errors import UsageError


def presets(agent: str) -> dict[str, dict[str, Any]]:
    """The presets of the agent that `AGENTS` calls `agent`, by environment name."""
    agent_class(agent)
    file = resources.files(__name__) / f"{agent}.toml"
    return tomllib.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}


def preset(agent: str, env: str) -> tuple[Agent, int]:
    """The tuned agent for the environment named `env`, and its budget in steps.

    >>> agent, steps = preset("ppo", "CartPole-v1")
    """
    known = presets(agent)
    if env not in known:
        raise UsageError(f"{agent} has no preset for {env!r}; it has {', '.join(known) or 'none'}")
    steps = known[env].pop("steps")
    return agent_class(agent)(**known[env]), steps
