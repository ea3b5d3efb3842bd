"""Functional reinforcement learning in JAX. Importing it starts no backend and sets no flag."""

from jaxrl import blocks, envs, networks
from jaxrl.agents import AGENTS, DQN, PPO, ReplayAgent
from jaxrl.core import (
    Agent,
    Policy,
    Range,
    TrainState,
    Trajectory,
    axes,
    evaluate,
    init,
    policy,
    rollout,
    setting,
    step,
    update,
)
from jaxrl.envs import make_env
from jaxrl.errors import JaxrlError, NonFiniteError, UsageError
from jaxrl.experiments import Run, compiler_options, preset, setup, train

__all__ = [
    "AGENTS",
    "DQN",
    "PPO",
    "Agent",
    "JaxrlError",
    "NonFiniteError",
    "Policy",
    "Range",
    "ReplayAgent",
    "Run",
    "TrainState",
    "Trajectory",
    "UsageError",
    "axes",
    "blocks",
    "compiler_options",
    "envs",
    "evaluate",
    "init",
    "make_env",
    "networks",
    "policy",
    "preset",
    "rollout",
    "setting",
    "setup",
    "step",
    "train",
    "update",
]
