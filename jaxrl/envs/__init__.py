"""Spaces, the environment interface and its adapters."""

from jaxrl.envs.base import Env, Outcome
from jaxrl.envs.gymnax_env import GymnaxEnv
from jaxrl.envs.make import environment_names, make_env
from jaxrl.envs.spaces import Box, Discrete, Space, Spaces

__all__ = [
    "Box",
    "Discrete",
    "Env",
    "GymnaxEnv",
    "Outcome",
    "Space",
    "Spaces",
    "environment_names",
    "make_env",
]
