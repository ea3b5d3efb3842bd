"""Spaces, the environment interface, its adapters, and finite MDPs."""

from jaxrl.envs import exact
from jaxrl.envs.base import Env, Outcome
from jaxrl.envs.finite import FiniteMDP
from jaxrl.envs.gymnax_env import GymnaxEnv
from jaxrl.envs.host import HostEnv, Simulators
from jaxrl.envs.make import environment_names, make_env
from jaxrl.envs.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Spaces

__all__ = [
    "Box",
    "Dict",
    "Discrete",
    "Env",
    "FiniteMDP",
    "GymnaxEnv",
    "HostEnv",
    "MultiBinary",
    "MultiDiscrete",
    "Outcome",
    "Simulators",
    "Space",
    "Spaces",
    "environment_names",
    "exact",
    "make_env",
]
