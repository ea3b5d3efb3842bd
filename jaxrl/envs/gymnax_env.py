"""The adapter for gymnax environments.

gymnax is imported inside functions: importing it starts the JAX backend.
"""

import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxrl.envs import drawing
from jaxrl.envs.base import Env, Outcome, bound_for
from jaxrl.envs.foreign_spaces import action_space, as_element, observation_space
from jaxrl.envs.gymnax_params import free_params, param_names, with_changes
from jaxrl.envs.identity import ByContent
from jaxrl.envs.spaces import Space, Spaces
from jaxrl.errors import UsageError
from jaxrl.extras import require


class GymnaxEnv(Env):
    """A gymnax environment, wrapped or not, and its `params`. `make_env` builds it."""

    params: Any
    simulator: ByContent = struct.field(pytree_node=False)
    state_dtypes: tuple[Any, ...] = struct.field(pytree_node=False)

    @classmethod
    def adapt(cls, simulator: Any, params: Any) -> Self:
        """Learn the shapes and dtypes from what `simulator` emits; declared ones can be wrong."""
        name = str(getattr(simulator, "name", type(simulator).__name__))
        held = ByContent(simulator)
        action = action_space(simulator.action_space(params))
        obs, state = _probe.eval_shape(held, params, action.spec)
        env = cls(
            name=name,
            spaces=Spaces(_observation(simulator, params, obs), action),
            params=params,
            simulator=held,
            state_dtypes=tuple(leaf.dtype for leaf in jax.tree.leaves(state)),
            episode_bound=_episode_bound(params, getattr(simulator, "default_params", None)),
        )
        if env.resets_itself:
            _check_final_observation(env)
        return env

    def with_params(self, **changes: Any) -> Self:
        """The environment with some parameters changed. They may be traced, for `vmap`."""
        params = with_changes(self.params, changes)
        spaces = self.spaces.replace(action=action_space(self.simulator.value.action_space(params)))
        bound = _episode_bound(params, self.params, otherwise=self.episode_bound)
        return self.replace(params=params, spaces=spaces, episode_bound=bound)

    @property
    def resets_itself(self) -> bool:
        return not _is_plain(self.simulator.value)

    def settings(self) -> dict[str, Any]:
        return dict(self.options) | free_params(self.params)

    def source(self) -> Any:
        return (
            self.simulator.value
            if param_names(self.params)
            else (self.simulator.value, self.params)
        )

    def draw(self, state: Any) -> np.ndarray | None:
        from gymnax.visualize import vis_gym
        from matplotlib import pyplot

        while hasattr(state, "env_state"):  # Where gymnax's wrappers keep it.
            state = state.env_state
        if self.name in vis_gym.SUPPORTED_GYM_ENVS:
            require("pygame", "render")
            return vis_gym.render_gym_frame(self.name, state, self.params)
        if not hasattr(self.simulator.value, "render"):
            return None
        figure, _ = self.simulator.value.render(state, self.params)
        pyplot.close(figure)
        return drawing.figure(figure)

    def reset(self, key: Array) -> tuple[Any, Array]:
        obs, state = self.simulator.value.reset(key, self.params)
        return self._as_state(state), as_element(self.spaces.observation, obs)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Outcome]:
        simulator = self.simulator.value
        if self.resets_itself:
            obs, state, reward, terminated, truncated, info = simulator.step(
                key, state, action, self.params
            )
            next_obs = info["final_observation"]
        else:
            obs, state, reward, terminated, _ = simulator.step_env(key, state, action, self.params)
            next_obs, truncated = obs, simulator.is_truncated(state, self.params)
        return self._as_state(state), Outcome(
            obs=as_element(self.spaces.observation, obs),
            next_obs=as_element(self.spaces.observation, next_obs),
            reward=jnp.asarray(reward, jnp.float32).reshape(()),
            terminated=jnp.asarray(terminated, bool).reshape(()),
            truncated=jnp.asarray(truncated, bool).reshape(()),
        )

    def _as_state(self, state: Any) -> Any:
        # Reset and step often differ in weak type, which would cost a second trace.
        leaves, structure = jax.tree.flatten(state)
        return jax.tree.unflatten(structure, map(jnp.asarray, leaves, self.state_dtypes))


def _episode_bound(*candidates: Any, otherwise: int | None = None) -> int | None:
    """From the first of the `candidates`, which are parameters, whose time limit is not traced."""
    for params in candidates:
        limit = getattr(params, "max_steps_in_episode", None)
        if not isinstance(limit, jax.core.Tracer):
            return bound_for(limit)
    return otherwise


def _is_plain(simulator: Any) -> bool:
    """Whether `step_env` is all there is to a step, with no wrapper or override to skip."""
    from gymnax.environments.environment import Environment

    return "step" not in vars(simulator) and all(
        getattr(type(simulator), method, None) is getattr(Environment, method)
        for method in ("step", "reset")
    )


@functools.partial(jax.jit, static_argnums=0)
def _probe(held: ByContent, params: Any, action: Array) -> tuple[Any, Any]:
    """The observation and state after one step, checked against the gymnax 1.1 interface."""
    reset_key, step_key = jax.random.split(jax.random.key(0))
    _, state = held.value.reset(reset_key, params)
    result = held.value.step(step_key, state, action, params)
    if len(result) != 6 or "final_observation" not in result[5]:
        raise UsageError(
            f"{held}.step must return (obs, state, reward, terminated, truncated, info) with "
            "info['final_observation'], as in gymnax 1.1; one done flag hides time limits"
        )
    obs, state, reward, _, _, info = result
    if jnp.size(reward) != 1:
        raise UsageError(f"{held} must pay one reward a step, but pays shape {jnp.shape(reward)}")
    if jax.tree.map(jnp.shape, obs) != jax.tree.map(jnp.shape, info["final_observation"]):
        raise _stale_final_observation(held)
    return obs, state


@jax.jit
def _final_observation_differs(env: GymnaxEnv) -> Array:
    def differs(key: Array) -> Array:
        reset_key, step_key = jax.random.split(key)
        space = env.spaces.action
        action = space.clip(jnp.zeros(space.spec.shape, space.spec.dtype))
        _, outcome = env.step(step_key, env.reset(reset_key)[0], action)
        close = functools.partial(jnp.allclose, equal_nan=True)
        same = jnp.array(jax.tree.leaves(jax.tree.map(close, outcome.obs, outcome.next_obs))).all()
        return ~(same | outcome.terminated | outcome.truncated)

    return jax.vmap(differs)(jax.random.split(jax.random.key(0), 8)).any()


def _check_final_observation(env: GymnaxEnv) -> None:
    differs = _final_observation_differs(env)
    if not isinstance(differs, jax.core.Tracer) and differs:
        raise _stale_final_observation(env.simulator)


def _stale_final_observation(held: ByContent) -> UsageError:
    return UsageError(
        f"{held}.step changes the observation but not info['final_observation'], which values "
        "are bootstrapped from; change both alike"
    )


def _observation(simulator: Any, params: Any, emitted: Any) -> Space:
    space = observation_space(simulator.observation_space(params), emitted)
    # MinAtar gives its bits as float32, which would make rollouts and replay four times as large.
    if type(simulator).__module__.startswith("gymnax.environments.minatar."):
        return space.replace(dtype=np.dtype(bool))
    return space
