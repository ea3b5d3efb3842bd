"""The one rollout.

A step has two pure halves, `choose` before the environment moves and `restart` after it, which
any driver can share. `rollout` drives them with a scan.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.blocks import running_return, where
from jaxrl.core.agent import Agent
from jaxrl.core.checks import check_spaces, check_state, strongly_typed
from jaxrl.core.state import Episodes, TrainState
from jaxrl.core.trajectory import Trajectory
from jaxrl.envs import Env, Spaces
from jaxrl.errors import UsageError


def initial_carries(agent: Agent, spaces: Spaces, count: int) -> Any:
    """The agent's `initial_carry` for each of `count` environments."""
    return jax.tree.map(
        lambda leaf: jnp.broadcast_to(strongly_typed(leaf), (count, *jnp.shape(leaf))),
        agent.initial_carry(spaces),
    )


def start_episodes(agent: Agent, env: Env, key: Array) -> Episodes:
    """A new episode in each of the agent's environments."""
    env_state, obs = jax.vmap(env.reset)(jax.random.split(key, agent.num_envs))
    carry = initial_carries(agent, env.spaces, agent.num_envs)
    return Episodes(env_state, obs, carry, jnp.zeros((agent.num_envs, 2), jnp.float32))


def choose(
    agent: Agent, state: TrainState, carry: Any, obs: Array, key: Any
) -> tuple[Array, Array, Any, Any]:
    """Actions in the agent's units and in the environment's, the next carry, and the extras."""
    action, carry, extras = agent.act(state, carry, obs, key)
    return action, state.spaces.action.scale(action), carry, extras


def restart(ended: Array, fresh: Any, current: Any) -> Any:
    """`fresh` in the environments whose episode has `ended` `[N]`, and `current` in the others."""
    return jax.vmap(where)(ended, fresh, current)


@jax.jit
def rollout(agent: Agent, env: Env, state: TrainState) -> tuple[TrainState, Trajectory]:
    """Act for `agent.rollout_length` steps in each environment, going on from the last rollout."""
    check_state(agent, state)
    check_spaces(state.spaces, env)
    if (start := state.episodes) is None:
        raise UsageError("this state has no environments, since jaxrl.init was given only spaces")
    state = state.replace(spaces=env.spaces)
    key, draws = _draw_ahead(agent, env, state.key)
    fresh_carry = initial_carries(agent, env.spaces, agent.num_envs)

    def advance(now: tuple[Any, Array, Any], draw: Any) -> tuple[Any, Trajectory]:
        (env_state, obs, carry), (act_key, step_keys, fresh) = now, draw
        action, env_action, carry, extras = choose(agent, state, carry, obs, act_key)
        env_state, outcome = jax.vmap(env.step)(step_keys, env_state, env_action)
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
        if not env.resets_itself:
            moved = restart(step.ended, fresh, moved)
        return (*moved, restart(step.ended, fresh_carry, carry)), step

    first = (start.env_state, start.obs, start.carry)
    (env_state, obs, carry), trajectory = jax.lax.scan(advance, first, draws)
    trajectory, totals = _with_episode_totals(trajectory.replace(carry=start.carry), start.totals)
    return state.replace(episodes=Episodes(env_state, obs, carry, totals), key=key), trajectory


def _draw_ahead(agent: Agent, env: Env, key: Array) -> tuple[Array, Any]:
    """The next key, and each step's randomness, which is much cheaper to draw all at once."""
    batch = (agent.rollout_length, agent.num_envs)
    keys = jax.random.split(key, 2 + 2 * agent.steps_per_rollout)
    step_keys, reset_keys = keys[2:].reshape(2, *batch)
    fresh = None if env.resets_itself else jax.vmap(jax.vmap(env.reset))(reset_keys)
    if type(agent).act is Agent.act:
        noise: Any = env.spaces.action.noise(keys[1], batch)
    else:  # An agent's own `act` may draw anything, so it gets real keys.
        noise = jax.random.split(keys[1], agent.rollout_length)
    return keys[0], (noise, step_keys, fresh)


def _with_episode_totals(trajectory: Trajectory, before: Array) -> tuple[Trajectory, Array]:
    gains = jnp.stack([trajectory.reward, jnp.ones_like(trajectory.reward)], axis=-1)
    ended = jnp.broadcast_to(trajectory.ended[..., None], gains.shape)
    totals, after = running_return(gains, ended=ended, before=before)
    return trajectory.replace(episode_return=totals[..., 0], episode_length=totals[..., 1]), after
