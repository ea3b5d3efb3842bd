"""Tuned settings: one TOML file an agent, with one table an environment."""

import tomllib
from fnmatch import fnmatchcase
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


def preset_settings(agent: str, env: str) -> dict[str, Any]:
    """The preset for the environment named `env`, or nothing. A table's name may end in *."""
    matching = (table for name, table in presets(agent).items() if fnmatchcase(env, name))
    return next(matching, {})


def preset(agent: str, env: str) -> tuple[Agent, int]:
    """The tuned agent for the environment named `env`, and its budget in steps.

    >>> agent, steps = preset("ppo", "CartPole-v1")
    """
    if not (settings := preset_settings(agent, env)):
        known = ", ".join(presets(agent)) or "none"
        raise UsageError(f"{agent} has no preset for {env!r}; it has {known}")
    steps = settings.pop("steps")
    return agent_class(agent)(**settings), steps
