"""Spaces, the environment interface, its adapters, and finite MDPs."""

from jaxrl.envs import exact
from jaxrl.envs.base import Env, Outcome
from jaxrl.envs.finite import FiniteMDP
from jaxrl.envs.gymnax_env import GymnaxEnv
from jaxrl.envs.make import environment_names, make_env
from jaxrl.envs.spaces import Box, Discrete, Space, Spaces

__all__ = [
    "Box",
    "Discrete",
    "Env",
    "FiniteMDP",
    "GymnaxEnv",
    "Outcome",
    "Space",
    "Spaces",
    "environment_names",
    "exact",
    "make_env",
]
