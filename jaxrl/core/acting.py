"""The one rollout.

A step has two pure halves, `choose` before the environment moves and `restart` after it, which
any driver can share. `rollout` drives them with a scan.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.blocks import any_in_batch, on_cpu, where
from jaxrl.core.agent import Agent
from jaxrl.core.checks import check_rollout, initial_carries
from jaxrl.core.state import Episodes, TrainState
from jaxrl.core.trajectory import PART_LENGTH, Trajectory
from jaxrl.envs import Env


def start_episodes(agent: Agent, env: Env, key: Array) -> Episodes:
    """A new episode in each of the agent's environments."""
    env_state, obs = jax.vmap(env.reset)(jax.random.split(key, agent.num_envs))
    carry = initial_carries(agent, env.spaces, agent.num_envs)
    return Episodes(env_state, obs, carry, jnp.zeros((agent.num_envs, 2), jnp.float32))


def choose(
    agent: Agent, state: TrainState, carry: Any, obs: Any, key: Any
) -> tuple[Array, Array, Any, Any]:
    """Actions in the agent's units and in the environment's, the next carry, and the extras."""
    action, carry, extras = agent.act(state, carry, obs, key)
    return action, state.spaces.action.scale(action), carry, extras


def restart(ended: Array, fresh: Any, current: Any) -> Any:
    """`fresh` in the environments whose episode has `ended` `[N]`, and `current` in the others."""
    return jax.vmap(where)(ended, fresh, current)


@jax.jit
def compiled_rollout(agent: Agent, env: Env, state: TrainState) -> tuple[TrainState, Trajectory]:
    """`jaxrl.rollout` for an environment in JAX."""
    start = check_rollout(agent, env, state)
    state = state.replace(spaces=env.spaces)
    if agent.whole_episodes:
        key, parts_key = jax.random.split(state.key)
        # A loop of unknown length cannot be differentiated backwards.
        episodes, trajectory = _whole_episodes(
            *jax.lax.stop_gradient((agent, env, state, start)), parts_key
        )
    else:
        key, draws = _draw_ahead(agent, env, state.key, agent.rollout_length)
        episodes, trajectory, _ = _run(agent, env, state, start, draws)
    return state.replace(episodes=episodes, key=key), trajectory.replace(carry=start.carry)


def _run(
    agent: Agent, env: Env, state: TrainState, start: Episodes, draws: Any, owed: Any = None
) -> tuple[Episodes, Trajectory, Any]:
    """One step for each draw.

    With `owed` `[N]`, an environment rests from the first episode end after that many steps.
    """
    fresh_carry = initial_carries(agent, env.spaces, agent.num_envs)

    def advance(now: tuple[Any, Any], draw: Any) -> tuple[Any, Trajectory]:
        ((env_state, obs, carry), owed), (act_key, step_keys, fresh) = now, draw
        action, env_action, carry, extras = choose(agent, state, carry, obs, act_key)
        env_state, outcome = jax.vmap(env.step)(step_keys, env_state, env_action)
        if on_cpu():  # Or each kernel that reads them would work the physics out again.
            env_state, outcome = jax.lax.optimization_barrier((env_state, outcome))
        step = Trajectory(
            obs=obs,
            action=action,
            reward=outcome.reward,
            next_obs=outcome.next_obs,
            terminated=outcome.terminated,
            truncated=outcome.truncated,
            extras=extras,
        )
        moved = (env_state, outcome.obs)
        if env.costly_reset:
            moved = _reset_if_needed(env, step.ended, fresh, moved)
        elif not env.resets_itself:
            moved = restart(step.ended, fresh, moved)
        after = (*moved, restart(step.ended, fresh_carry, carry))
        if owed is not None:
            step, after = step.replace(valid=owed > 0), restart(owed > 0, after, now[0])
            owed = jnp.where(owed > 1, owed - 1, jnp.where(step.ended, 0, owed))
        return (after, owed), step

    first = ((start.env_state, start.obs, start.carry), owed)
    (last, owed), trajectory = jax.lax.scan(advance, first, draws)
    if trajectory.valid is not None:
        trajectory = trajectory.masked(trajectory.valid)
    trajectory, totals = trajectory.with_totals(start.totals)
    return Episodes(*last, totals=totals), trajectory, owed


def _reset_if_needed(env: Env, ended: Array, keys: Array, moved: Any) -> Any:
    return jax.lax.cond(
        any_in_batch(ended.any()),
        lambda: restart(ended, jax.vmap(env.reset)(keys), moved),
        lambda: moved,
    )


def whole_episode_parts(agent: Agent, env: Env) -> int:
    """How many parts the longest rollout of whole episodes has."""
    assert env.episode_bound is not None
    return -(-(agent.rollout_length - 1 + env.episode_bound) // PART_LENGTH)


def _whole_episodes(
    agent: Agent, env: Env, state: TrainState, start: Episodes, key: Array
) -> tuple[Episodes, Trajectory]:
    """Run part after part while any environment needs one, so that cost follows the real steps."""
    parts = whole_episode_parts(agent, env)

    @jax.jit  # So that it is traced once.
    def run_part(index: Array, episodes: Episodes, owed: Array) -> tuple[Episodes, Any, Array]:
        _, draws = _draw_ahead(agent, env, jax.random.fold_in(key, index), PART_LENGTH)
        return _run(agent, env, state, episodes, draws, owed)

    def unfinished(loop: tuple[Any, ...]) -> Array:
        index, _, owed, _ = loop
        return any_in_batch(owed.any() & (index < parts))

    def add_part(loop: tuple[Any, ...]) -> tuple[Any, ...]:
        index, episodes, owed, steps = loop
        episodes, part, owed = run_part(index, episodes, owed)
        write = functools.partial(jax.lax.dynamic_update_index_in_dim, index=index, axis=0)
        return index + 1, episodes, owed, jax.tree.map(write, steps, part)

    first = (jnp.int32(0), start, jnp.full(agent.num_envs, agent.rollout_length, jnp.int32))
    shapes = run_part.eval_shape(*first)[1]
    blank = jax.tree.map(lambda part: jnp.zeros((parts, *part.shape), part.dtype), shapes)
    _, episodes, _, steps = jax.lax.while_loop(unfinished, add_part, (*first, blank))
    return episodes, steps.flat()


def takes_noise(agent: Agent) -> bool:
    """Whether standard noise drawn ahead serves `agent.act`. Others need a real key."""
    return type(agent).act is Agent.act and agent.noise_process() is None


def _draw_ahead(agent: Agent, env: Env, key: Array, length: int) -> tuple[Array, Any]:
    """The next key, and each step's randomness, which is much cheaper to draw all at once."""
    batch = (length, agent.num_envs)
    keys = jax.random.split(key, 2 + 2 * length * agent.num_envs)
    step_keys, reset_keys = keys[2:].reshape(2, *batch)
    fresh = reset_keys if env.costly_reset else None
    if not (env.resets_itself or env.costly_reset):
        fresh = jax.vmap(jax.vmap(env.reset))(reset_keys)
    if takes_noise(agent):
        noise: Any = env.spaces.action.noise(keys[1], batch)
    else:
        noise = jax.random.split(keys[1], length)
    return keys[0], (noise, step_keys, fresh)
