"""The adapter for Gymnasium: MuJoCo, Box2D, Atari and users' own simulators."""

import contextlib
import copy
import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector import AutoresetMode, VectorEnv

from jaxrl.envs import foreign_spaces
from jaxrl.envs.base import bound_for, checked_time_limit
from jaxrl.envs.gymnasium_vectors import Lean, Vector
from jaxrl.envs.host import HostEnv
from jaxrl.envs.spaces import Box, Spaces
from jaxrl.errors import UsageError, unknown_name
from jaxrl.extras import require

PREFIX = "gymnasium/"
# The module that each folder of gymnasium.envs needs, and the extra that has it.
_NEEDS = {"mujoco": ("mujoco", "mujoco"), "box2d": ("Box2D", "box2d")}
# Rewards stay whole, so that returns are the game's score; agents have `reward_clip`.
_ATARI: dict[str, Any] = {"reward_clipping": False}
_ATARI_TIME_LIMIT = 108_000


def by_name(name: str, options: dict[str, Any]) -> HostEnv:
    """The registered environment "gymnasium/ID", with `options` for its constructor."""
    module, _, id = name.removeprefix(PREFIX).rpartition(":")
    if module:
        raise UsageError(f"import {module} yourself, then ask for {PREFIX}{id}")
    if atari := id.startswith("ALE/"):
        ale = require("ale_py", "atari")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
    if id not in gymnasium.registry:
        raise unknown_name("environment", name, (PREFIX + known for known in gymnasium.registry))
    spec = gymnasium.spec(id)
    creator: Any = spec.vector_entry_point if atari else spec.entry_point
    if isinstance(creator, str):
        for folder in _NEEDS.keys() & creator.split("."):
            require(*_NEEDS[folder])
        creator = load_env_creator(creator)
    takes = inspect.signature(creator).parameters
    known = [*takes, *["max_episode_steps"] * (not atari)]
    if "mujoco" in str(spec.entry_point) or all(p.kind != p.VAR_KEYWORD for p in takes.values()):
        for option in options.keys() - set(known):
            raise unknown_name("environment parameter", option, known)
    if "max_episode_steps" in options:
        options = options | {
            "max_episode_steps": int(checked_time_limit(options["max_episode_steps"]))
        }
    listed = tuple(sorted((key, _frozen(value)) for key, value in options.items()))
    return _adapt(name, (_Atari if atari else _Registered)(id, listed)).replace(options=listed)


def own(source: Any) -> HostEnv:
    """From an environment, a function that makes one, or `function(count)` for a vector of them."""
    if isinstance(source, VectorEnv):
        raise UsageError(
            "a run needs vector environments of several sizes; pass a function from the number "
            "of environments to a vector environment"
        )
    if isinstance(source, gymnasium.Env):
        if isinstance(source.unwrapped, gymnasium.utils.EzPickle):
            raise UsageError(
                f"a copy of {source.unwrapped} would lose any change that you made to it; pass a "
                "function that makes it, such as lambda: gymnasium.make(...)"
            )
        return _adapt(None, _Each(_Copies(copy.deepcopy(source))))
    required = [p for p in inspect.signature(source).parameters.values() if p.default is p.empty]
    counted = any(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in required)
    return _adapt(None, _Vector(source) if counted else _Each(source))


@dataclasses.dataclass(frozen=True)
class _Each:
    """Vector environments from a function that makes a single one."""

    make: Callable[[], Any]
    threads: bool = False

    def __call__(self, count: int, draws: bool) -> VectorEnv:
        made = [self.make() for _ in range(count)]
        if not isinstance(made[0], gymnasium.Env):
            raise UsageError(f"the function must make a Gymnasium environment, got {made[0]!r}")
        if len({id(env.unwrapped) for env in made}) < count:
            raise UsageError("the function must make a new environment on every call")
        return Vector(made, self.threads)


@dataclasses.dataclass(frozen=True, eq=False)
class _Copies:
    original: gymnasium.Env

    def __call__(self) -> gymnasium.Env:
        return copy.deepcopy(self.original)


@dataclasses.dataclass(frozen=True)
class _Vector:
    make: Callable[[int], Any]

    def __call__(self, count: int, draws: bool) -> VectorEnv:
        vector = self.make(count)
        if not isinstance(vector, VectorEnv) or vector.num_envs != count:
            raise UsageError(
                f"the function must make a vector of {count} environments, got {vector!r}"
            )
        # Gymnasium's vectors share their metadata with every other of the same environment.
        mode = getattr(vector.unwrapped, "autoreset_mode", vector.metadata.get("autoreset_mode"))
        if mode != AutoresetMode.SAME_STEP:
            raise UsageError(
                "a vector environment must reset in the step that ends an episode; make it with "
                "autoreset_mode=gymnasium.vector.AutoresetMode.SAME_STEP"
            )
        return vector


@dataclasses.dataclass(frozen=True)
class _Registered:
    id: str
    options: tuple[Any, ...]

    def __call__(self, count: int, draws: bool) -> VectorEnv:
        options = dict(self.options, disable_env_checker=True)
        if draws and "rgb_array" in gymnasium.make(self.id, **options).metadata["render_modes"]:
            options["render_mode"] = "rgb_array"
        # Users' own environments may share things between copies, so only Gymnasium's get threads.
        threads = str(gymnasium.spec(self.id).entry_point).startswith("gymnasium.envs.mujoco.")
        return _Each(lambda: gymnasium.make(self.id, **options), threads)(count, draws)


class _Atari(_Registered):
    """ALE's own vector, which does the standard preprocessing in C++."""

    def __call__(self, count: int, draws: bool) -> VectorEnv:
        options: Any = _ATARI | dict(self.options, autoreset_mode=AutoresetMode.SAME_STEP)
        return _SeedsAsArray(gymnasium.make_vec(self.id, count, **options))


class _SeedsAsArray(gymnasium.vector.VectorWrapper):
    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        seeds: Any = np.array(seed)
        return self.env.reset(seed=seeds, options=options)


def _adapt(name: str | None, factory: Callable[[int, bool], Any]) -> HostEnv:
    with contextlib.closing(factory(2, False)) as vector:
        declared, action = vector.single_observation_space, vector.single_action_space
        observation = foreign_spaces.observation_space(declared, declared.sample())
        first = getattr(vector.unwrapped, "envs", [None])[0]
        single, limit = first.env if isinstance(first, Lean) else first, None
        stacked = isinstance(single, gymnasium.wrappers.FrameStackObservation)
        if type(vector.unwrapped).__name__ == "AtariVectorEnv":
            limit = _ATARI_TIME_LIMIT
            stacked = vector.unwrapped.observation_space is vector.observation_space
        elif single is not None and single.has_wrapper_attr("_max_episode_steps"):
            limit = single.get_wrapper_attr("_max_episode_steps")
        if stacked and isinstance(observation, Box):
            observation = observation.replace(stacked=True)
        inner = (single or vector).unwrapped
        return HostEnv(
            name or getattr(inner.spec, "id", type(inner).__name__),
            Spaces(observation, foreign_spaces.action_space(action)),
            factory=factory,
            description=f"{single or type(inner).__name__} {_arguments(inner)}, limit {limit}",
            episode_bound=bound_for(limit),
        )


def _arguments(env: Any) -> dict[str, Any]:
    """What its constructor got, as far as its spec or attributes of the same names tell."""
    names = inspect.signature(type(env).__init__).parameters.keys() & vars(env).keys()
    known = {name: vars(env)[name] for name in names} | getattr(env.spec, "kwargs", {})
    return {name: known[name] for name in sorted(known) if np.isscalar(known[name])}


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        raise UsageError("a dict cannot be a parameter; pass a function that makes the environment")
    return tuple(map(_frozen, value)) if isinstance(value, list | np.ndarray) else value
