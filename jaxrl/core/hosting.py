"""The driver for environments on the host: a Python loop around one compiled call a step.

It takes simulators in an array of any shape, so that it serves one seed or a batch.
"""

import functools
import itertools
import secrets
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.blocks import Noise, where
from jaxrl.core.acting import choose, restart, takes_noise, whole_episode_parts
from jaxrl.core.agent import Agent
from jaxrl.core.checks import check_rollout, initial_carries
from jaxrl.core.state import Episodes, TrainState
from jaxrl.core.trajectory import PART_LENGTH, Trajectory
from jaxrl.envs import HostEnv, Simulators, Space

# (carry, obs, which episodes begin, a draw) → (action, the environment's action, carry, extras)
Act = Callable[[Any, Any, np.ndarray, Any], tuple[Array, Array, Any, Any]]
Collected = tuple[Trajectory, Any, Any, Any]

# Folded into a state's key. The steps of a rollout take the numbers after these.
_NEXT_KEY, _SEEDS, _FIRST_STEP = range(3)

# They start at random, so that a state from another process holds none of this one's.
_tickets = itertools.count(1 + secrets.randbelow(2**31))
_running: dict[tuple[int, Any], Simulators] = {}


def rollout(agent: Agent, env: HostEnv, state: TrainState) -> tuple[TrainState, Trajectory]:
    """`jaxrl.rollout`. A state whose simulators have moved on or are gone starts new episodes."""
    refuse_tracers(env, agent, state)
    start = check_rollout(agent, env, state)
    simulators = _running.pop((int(start.env_state[0]), env.factory), None)
    simulators = simulators or Simulators(env, (agent.num_envs,))
    state = state.replace(spaces=env.spaces)
    act = bound(explore, jax.device_put(agent), state)
    collected = collect(agent, env, simulators, act, start.carry, state.key)
    episodes, key, trajectory = finish(agent, state.replace(learner=None), collected)
    _running[(ticket := next(_tickets)), env.factory] = simulators
    episodes = episodes.replace(env_state=jnp.full(agent.num_envs, ticket, jnp.uint32))
    return state.replace(episodes=episodes, key=key), trajectory


def refuse_tracers(env: HostEnv, *arguments: Any) -> None:
    """Refuse to step `env` inside a JAX transformation."""
    leaves = [*jax.tree.leaves(arguments), jnp.zeros(())]  # Under jit, even a constant is traced.
    if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
        raise env.cannot_be_traced()


def explore(
    agent: Agent, state: TrainState, carry: Any, obs: Any, begins: Array, draw: Array
) -> Any:
    """The `Act` of training, whose `draw` is standard noise or else the data of a key."""
    carry = restart(begins, initial_carries(agent, state.spaces, len(begins)), carry)
    is_noise = jnp.issubdtype(draw.dtype, jnp.floating)
    key = (
        Noise(draw)
        if is_noise
        else jax.random.wrap_key_data(draw, impl=jax.random.key_impl(state.key))
    )
    action, env_action, carry, extras = choose(agent, state, carry, obs, key)
    return action, harmless(state, env_action), carry, extras


def sample(
    agent: Agent, state: TrainState, carry: Any, obs: Any, begins: Array, time: Array
) -> Any:
    """`explore` for an evaluation, whose draw is only the number of the step."""
    key = jax.random.fold_in(state.key, _FIRST_STEP + time)
    return explore(agent, state, carry, obs, begins, jax.random.key_data(key))


def harmless(state: TrainState, action: Array) -> Array:
    """A failed seed's NaN must not bring down the simulators that it shares with others."""
    return state.spaces.action.clip(jnp.nan_to_num(action))


def bound(act: Callable[..., Any], *held: Any) -> Act:
    """`act` with its first arguments `held`, flattened once and not on every step."""
    leaves, structure = jax.tree.flatten(held)
    return functools.partial(_compiled(act, structure), leaves)


@functools.lru_cache(maxsize=64)
def _compiled(act: Callable[..., Any], structure: Any) -> Any:
    def act_on_host(leaves: list[Any], *inputs: Any) -> Any:
        return act(*jax.tree.unflatten(structure, leaves), *inputs)

    return jax.jit(act_on_host)


@functools.partial(jax.jit, static_argnums=1)
def reset_seeds(key: Array, count: int) -> Array:
    """A seed below 2³¹ for each of `count` simulators."""
    return jax.random.bits(jax.random.fold_in(key, _SEEDS), (count,), jnp.uint32) >> 1


def draw_ahead(agent: Agent, env: HostEnv, keys: Array) -> tuple[np.ndarray, np.ndarray]:
    """For `keys` `[...]`, the simulators' seeds `[..., N]` and each step's draws, `[T, ...]`."""
    space = env.spaces.action if takes_noise(agent) else None
    seeds, draws = _draw_ahead(keys, space, agent.num_envs, _length(agent, env))
    return np.asarray(seeds), np.asarray(draws)


@functools.partial(jax.jit, static_argnames=("num_envs", "length"))
def _draw_ahead(
    keys: Array, space: Space | None, num_envs: int, length: int
) -> tuple[Array, Array]:
    def of_one(key: Array) -> tuple[Array, Array]:
        def draw(time: Array) -> Array:
            own = jax.random.fold_in(key, _FIRST_STEP + time)
            return (
                jax.random.key_data(own) if space is None else space.noise(own, (num_envs,)).values
            )

        return reset_seeds(key, num_envs), jax.vmap(draw)(jnp.arange(length))

    return jax.vmap(of_one, out_axes=(0, 1))(keys) if keys.ndim else of_one(keys)


def collect(
    agent: Agent,
    env: HostEnv,
    simulators: Simulators,
    act: Act,
    carry: Any,
    keys: Array,
) -> Collected:
    """One rollout: its steps `[..., T, N]`, the last observation and carry, and if it began anew.

    A vector environment cannot pause some of its copies. So with whole episodes, those that have
    finished run on unrecorded, and every rollout resets them all.
    """
    seeds, draws = draw_ahead(agent, env, keys)
    if anew := simulators.obs is None or agent.whole_episodes:
        simulators.reset(seeds)
    begins, owed = np.full(simulators.shape, anew), np.full(simulators.shape, agent.rollout_length)
    steps = []
    for draw in draws:
        obs = simulators.obs
        action, env_action, carry, extras = act(carry, obs, begins, draw)
        outcome = simulators.step(np.asarray(env_action))
        flags = outcome.terminated, outcome.truncated
        valid: Any = None
        begins = np.logical_or(*flags)
        if agent.whole_episodes:
            valid, owed = owed > 0, np.where(owed > 1, owed - 1, np.where(begins, 0, owed))
        steps.append(((obs, action, outcome.reward, outcome.next_obs, *flags, extras), valid))
        if agent.whole_episodes and not owed.any():
            break

    def stack(*leaves: Any) -> np.ndarray:
        padding = [np.zeros_like(leaves[0])] * (len(draws) - len(leaves))
        return np.stack([*map(np.asarray, leaves), *padding], axis=len(simulators.shape) - 1)

    fields, valid = jax.tree.map(stack, *steps)
    trajectory = Trajectory(*fields).replace(valid=valid)
    return trajectory, simulators.obs, carry, np.full(simulators.shape[:-1], anew)


@jax.jit
def finish(
    agent: Agent, state: TrainState, collected: Collected
) -> tuple[Episodes, Array, Trajectory]:
    """The episodes and the key after what was `collected`, and its trajectory."""
    (steps, obs, carry, anew), start = collected, state.episodes
    assert start is not None
    fresh = initial_carries(agent, state.spaces, agent.num_envs)
    first, totals = where(anew, (fresh, jnp.zeros_like(start.totals)), (start.carry, start.totals))
    if steps.valid is not None:
        steps = steps.masked(steps.valid)
    trajectory, totals = steps.with_totals(totals)
    episodes = Episodes(start.env_state, obs, restart(steps.ended[-1], fresh, carry), totals)
    return episodes, jax.random.fold_in(state.key, _NEXT_KEY), trajectory.replace(carry=first)


def blank_collection(agent: Agent, env: HostEnv, state: TrainState) -> Collected:
    """One with the shapes of what `collect` gives, for `jax.eval_shape`."""
    start, never = check_rollout(agent, env, state), jnp.zeros(agent.num_envs, bool)
    action, _, carry, extras = sample(agent, state, start.carry, start.obs, never, jnp.int32(0))
    valid = never if agent.whole_episodes else None
    step = Trajectory(
        start.obs, action, jnp.float32(never), start.obs, never, never, extras, valid=valid
    )
    steps = jax.tree.map(lambda x: jnp.broadcast_to(x, (_length(agent, env), *x.shape)), step)
    return steps, start.obs, carry, never[0]


def _length(agent: Agent, env: HostEnv) -> int:
    if agent.whole_episodes:
        return PART_LENGTH * whole_episode_parts(agent, env)
    return agent.rollout_length
