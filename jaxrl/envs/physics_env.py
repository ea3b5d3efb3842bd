"""The adapter for Brax and MuJoCo Playground, whose environments have one interface.

It takes their raw environments. Their wrappers restart every episode from the same state, and
lose its final observation.
"""

import contextlib
import functools
import inspect
import io
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxrl.envs.base import Env, Outcome, bound_for, checked_time_limit
from jaxrl.envs.foreign_spaces import as_element, observation_space
from jaxrl.envs.spaces import Box, Spaces
from jaxrl.errors import UsageError, unknown_name
from jaxrl.extras import require

BRAX, PLAYGROUND = "brax/", "playground/"
_BRAX_TIME_LIMIT = 1000
_TRAINING_WRAPPERS = ("AutoReset", "Episode", "Vmap")


class PhysicsEnv(Env):
    """A `simulator` whose actions lie within ±1, with a `time_limit`. `make_env` builds it."""

    time_limit: Any
    simulator: Any = struct.field(pytree_node=False)
    state_dtypes: tuple[Any, ...] = struct.field(pytree_node=False)

    costly_reset = True

    @classmethod
    def adapt(cls, simulator: Any, time_limit: Any = None) -> Self:
        """By default, the time limit is the simulator's `episode_length`, or else 1,000."""
        layer = simulator
        while layer is not None:
            if any(word in type(layer).__name__ for word in _TRAINING_WRAPPERS):
                raise UsageError(
                    f"pass the environment without its {type(layer).__name__}: jaxrl batches, "
                    "limits and resets it, with fresh starts and true final observations"
                )
            layer = vars(layer).get("env")
        if time_limit is None:
            time_limit = getattr(
                getattr(simulator, "_config", None), "episode_length", _BRAX_TIME_LIMIT
            )
        first, ones = _first_state(simulator), np.ones(simulator.action_size, np.float32)
        return cls(
            type(simulator.unwrapped).__name__,
            Spaces(observation_space(None, first.obs), Box(ones.shape, ones.dtype, -ones, ones)),
            time_limit=checked_time_limit(time_limit),
            simulator=simulator,
            state_dtypes=tuple(leaf.dtype for leaf in jax.tree.leaves(first)),
            episode_bound=bound_for(time_limit),
        )

    def settings(self) -> dict[str, Any]:
        return dict(self.options) | {"time_limit": int(self.time_limit)}

    def source(self) -> Any:
        layers = [self.simulator]
        while "env" in vars(layers[-1]):
            layers.append(layers[-1].env)
        return [
            [type(layer), {k: v for k, v in vars(layer).items() if isinstance(v, int | float)}]
            for layer in layers
        ]

    def with_params(self, **changes: Any) -> Self:
        """The environment with another `time_limit`."""
        return self.with_time_limit(changes)

    def reset(self, key: Array) -> tuple[Any, Any]:
        state = self._typed(self.simulator.reset(jax.random.key_data(key)))
        return (jnp.int32(0), state), as_element(self.spaces.observation, state.obs)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Outcome]:
        # A step writes into the dicts of the state that it is given, so it gets a copy.
        time, physics = (
            state[0] + 1,
            self._typed(self.simulator.step(self._typed(state[1]), action)),
        )
        obs = as_element(self.spaces.observation, physics.obs)
        reward = jnp.float32(physics.reward).reshape(())
        return (time, physics), Outcome(obs, obs, reward, physics.done > 0, time >= self.time_limit)

    def _typed(self, state: Any) -> Any:
        leaves, structure = jax.tree.flatten(state)
        return jax.tree.unflatten(structure, map(jnp.asarray, leaves, self.state_dtypes))


def by_name(name: str, changes: dict[str, Any]) -> PhysicsEnv:
    """ "brax/NAME" with arguments for its constructor, or "playground/NAME" with its config."""
    options = tuple(sorted((key, value) for key, value in changes.items() if key != "time_limit"))
    simulator = (_brax if name.startswith(BRAX) else _playground)(name, options)
    return PhysicsEnv.adapt(simulator, changes.get("time_limit")).replace(
        name=name, options=options
    )


@functools.cache  # Equal environments share a simulator, and so their compiled programs.
def _brax(name: str, options: tuple[Any, ...]) -> Any:
    known = {BRAX + task: cls for task, cls in _quietly("brax.envs", "brax")._envs.items()}
    if name not in known:
        raise unknown_name("environment", name, known)
    takes = [*inspect.signature(known[name]).parameters, "time_limit"]
    for option in dict(options).keys() - set(takes):
        raise unknown_name("environment parameter", option, takes)
    return known[name](**dict(options))


@functools.cache
def _playground(name: str, options: tuple[Any, ...]) -> Any:
    registry, task = (
        _quietly("mujoco_playground", "playground").registry,
        name.removeprefix(PLAYGROUND),
    )
    if task not in registry.ALL_ENVS:
        raise unknown_name("environment", name, (PLAYGROUND + known for known in registry.ALL_ENVS))
    config = registry.get_default_config(task)
    for option in dict(options):
        if option not in config:
            raise unknown_name("environment parameter", option, [*config, "time_limit"])
    if dict(options).get("action_repeat", config.action_repeat) != 1:
        raise UsageError("only Playground's own wrapper repeats actions; raise ctrl_dt instead")
    return registry.load(task, config_overrides={"impl": "jax", **dict(options)})


def _quietly(module: str, extra: str) -> Any:
    with contextlib.redirect_stdout(io.StringIO()):  # MJX prints about backends that go unused.
        return require(module, extra)


@functools.lru_cache(maxsize=32)
def _first_state(simulator: Any) -> Any:
    return jax.eval_shape(simulator.reset, jax.ShapeDtypeStruct((2,), jnp.uint32))
