"""Checks that an agent, an environment, a state and a trajectory belong together.

They read shapes only, so they run while tracing, before anything compiles.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core.agent import Agent
from jaxrl.core.state import Episodes, TrainState
from jaxrl.core.trajectory import Trajectory
from jaxrl.envs import Box, Discrete, Env, MultiDiscrete, Spaces
from jaxrl.envs.base import LONGEST_EPISODE
from jaxrl.envs.spaces import MASK
from jaxrl.errors import UsageError


def typed_key(key: Array) -> Array:
    """`key` as a typed key, whether it came from `jax.random.key` or `jax.random.PRNGKey`."""
    dtype = getattr(key, "dtype", None)
    if dtype is not None and jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key) and not key.shape:
        return key
    if dtype == jnp.uint32 and key.ndim == 1:
        return jax.random.wrap_key_data(key)
    raise UsageError("key must be one random key, such as jax.random.key(0); vmap over many")


@jax.jit
def init_agent(agent: Agent, spaces: Spaces, key: Array) -> tuple[Any, Any]:
    """`agent.init` with strong types. It is jitted so that `check_state` reuses its trace."""
    return jax.tree.map(strongly_typed, agent.init(spaces, key))


def initial_carries(agent: Agent, spaces: Spaces, count: int) -> Any:
    """The agent's `initial_carry` for each of `count` environments."""
    return jax.tree.map(
        lambda leaf: jnp.broadcast_to(strongly_typed(leaf), (count, *jnp.shape(leaf))),
        agent.initial_carry(spaces),
    )


def strongly_typed(leaf: Any) -> Array:
    """`leaf` without the weak type that a step would change, at the cost of a second trace."""
    leaf = jnp.asarray(leaf)
    return jnp.asarray(leaf, leaf.dtype)


def check_agent_and_env(agent: Agent, env: Env | Spaces) -> None:
    """Refuse what is not one agent and one environment, or actions that the agent cannot take."""
    if not isinstance(agent, Agent):
        raise UsageError(f"expected an agent, such as jaxrl.PPO(), got {agent!r}")
    if not isinstance(env, Env | Spaces):
        raise UsageError(f"expected an environment from jaxrl.make_env, got {env!r}")
    for name, value in agent.settings().items():
        if agent.schema[name].kind is float and np.ndim(value):
            raise UsageError(f"{name} holds several values; give one, or jax.vmap over them")
    spaces = env if isinstance(env, Spaces) else env.spaces
    _check_mask(spaces)
    space = spaces.action
    if not agent.fits(space):
        fitting = sorted({cls.__name__ for cls in _shipped(Agent) if cls.fits(space)})
        kind = "multiple" if isinstance(space, MultiDiscrete) else "discrete"
        if isinstance(space, Box):
            kind = "continuous" if space.bounded else "unbounded continuous"
        raise UsageError(
            f"{type(agent).__name__} cannot take the {kind} actions {space}; "
            f"agents that can: {', '.join(fitting)}"
        )


def _check_mask(spaces: Spaces) -> None:
    if MASK not in spaces.part_names:
        return
    if isinstance(action := spaces.action, Discrete | MultiDiscrete):
        options = action.n if isinstance(action, Discrete) else sum(action.sizes)
        if (shape := spaces.observation.spec[MASK].shape) != (options,):
            raise UsageError(f"{MASK} must have shape {(options,)} for {action}, got {shape}")
    else:
        raise UsageError(f"an {MASK} needs discrete actions, not {action}")


def check_trainable(agent: Agent, env: Env | Spaces) -> None:
    """`check_agent_and_env`, and refuse endless episodes if the agent needs whole ones."""
    check_agent_and_env(agent, env)
    if agent.whole_episodes and isinstance(env, Env) and env.episode_bound is None:
        raise UsageError(
            f"{type(agent).__name__} learns from whole episodes, so {env.name} needs a time limit "
            f"of at most {LONGEST_EPISODE:,} steps; an Env of your own gives it as episode_bound"
        )


def _shipped(base: type[Agent]) -> list[type[Agent]]:
    """jaxrl's own agents below `base`, without the bases that they share."""
    children = base.__subclasses__()
    own = [cls for cls in children if cls.__module__.rpartition(".")[0] == "jaxrl.agents"]
    return own + [cls for child in children for cls in _shipped(child)]


def check_spaces(trained: Spaces, env: Env) -> None:
    """Refuse an environment whose spaces have other shapes than those trained on."""
    if str(trained) != str(env.spaces):
        raise UsageError(f"the agent was set up for {trained}, but {env.name} has {env.spaces}")


def check_state(agent: Agent, state: TrainState) -> None:
    """Refuse a changed setting that the state's shapes cannot follow."""
    if state.key.shape:
        raise UsageError("the state holds a batch of seeds; use jax.vmap, or take one seed")
    num_envs = len(state.normalizers.discounted_return)
    if agent.num_envs != num_envs:
        raise UsageError(f"num_envs is {agent.num_envs}, but the state was made with {num_envs}")
    expected = init_agent.eval_shape(agent, state.spaces, state.key)
    found: tuple[Any, ...] = (state.params, state.learner)
    if state.episodes is not None:
        expected += (jax.eval_shape(lambda: initial_carries(agent, state.spaces, num_envs)),)
        found += (state.episodes.carry,)
    if _shapes(expected) != _shapes(found) or agent.whole_episodes != state.whole_episodes:
        raise UsageError(
            f"the state does not fit this {type(agent).__name__}: a setting that shapes its "
            "network, optimiser, noise or replay has changed, which needs a new jaxrl.init"
        )


def check_rollout(agent: Agent, env: Env, state: TrainState) -> Episodes:
    """The episodes that a rollout goes on with, if the three belong together."""
    check_trainable(agent, env)
    check_state(agent, state)
    check_spaces(state.spaces, env)
    if state.episodes is None:
        raise UsageError("this state has no environments, since jaxrl.init was given only spaces")
    return state.episodes


def _shapes(tree: Any) -> tuple[list[Any], Any]:
    leaves, structure = jax.tree.flatten(tree)
    return [leaf.shape for leaf in leaves], structure


def checked_trajectory(agent: Agent, state: TrainState, trajectory: Trajectory) -> Trajectory:
    """`trajectory` with float32 rewards and boolean flags, if its shapes are right."""
    steps = (len(trajectory.reward), agent.num_envs)
    shapes = dict.fromkeys(("reward", "terminated", "truncated"), steps)
    obs = state.spaces.observation.map(lambda part: steps + part.spec.shape)
    shapes |= dict.fromkeys(("obs", "next_obs"), obs)
    shapes["action"] = steps + state.spaces.action.agent_spec.shape
    if trajectory.valid is not None:
        if not agent.whole_episodes:
            raise UsageError(
                f"{type(agent).__name__} cannot mask steps; leave out trajectory.valid"
            )
        shapes["valid"] = steps
    for name, shape in shapes.items():
        if (found := jax.tree.map(jnp.shape, getattr(trajectory, name))) != shape:
            raise UsageError(
                f"trajectory.{name} must have shape {shape}, [time, num_envs, ...], got {found}"
            )
    trajectory = trajectory.replace(
        reward=trajectory.reward.astype(jnp.float32),
        terminated=trajectory.terminated.astype(bool),
        truncated=trajectory.truncated.astype(bool),
    )
    if agent.whole_episodes and (trajectory.valid is None or trajectory.episode_length is None):
        valid = jnp.ones(steps, bool) if trajectory.valid is None else trajectory.valid.astype(bool)
        trajectory, _ = trajectory.masked(valid).with_totals(jnp.zeros((agent.num_envs, 2)))
    return trajectory
