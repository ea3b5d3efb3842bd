"""Unbiased evaluation of a policy."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core import host_evaluation, hosting
from jaxrl.core.checks import check_agent_and_env, check_spaces, initial_carries, typed_key
from jaxrl.core.policies import Policy
from jaxrl.core.ranges import COUNT, Range
from jaxrl.envs import Env, HostEnv

MAX_STEPS = 100_000


def evaluate(
    policy: Policy,
    env: Env,
    key: Array,
    episodes: int = 100,
    *,
    greedy: bool = True,
    max_steps: int = MAX_STEPS,
) -> Array:
    """The undiscounted return of each episode, `[episodes]`, in the environment's units.

    Each episode has an environment to itself, so short ones are not favoured. One that is still
    running after `max_steps` counts with its return so far. One in which the environment gives a
    NaN or an infinity counts as NaN.
    """
    check_agent_and_env(policy.agent, env)
    check_spaces(policy.state.spaces, env)
    episodes = COUNT.integer("episodes", episodes)
    max_steps = Range(1, 2**31, "[)").integer("max_steps", max_steps)
    if isinstance(env, HostEnv):
        hosting.refuse_tracers(env, policy, key)
        agent, state = jax.device_put((policy.agent, policy.state.replace(key=typed_key(key))))
        act = hosting.bound(host_evaluation.exploit if greedy else hosting.sample, agent, state)
        seeds = np.asarray(hosting.reset_seeds(state.key, episodes))
        return jnp.asarray(host_evaluation.play(agent, env, act, seeds, max_steps))
    return _evaluate(policy, env, typed_key(key), max_steps, episodes, greedy)


@functools.partial(jax.jit, static_argnames=("episodes", "greedy"))
def _evaluate(
    policy: Policy, env: Env, key: Array, max_steps: int, episodes: int, greedy: bool
) -> Array:
    reset_key, run_key = jax.random.split(key)

    def unfinished(loop: tuple[Any, ...]) -> Array:
        time, running, *_ = loop
        return running.any() & (time < max_steps)

    def advance(loop: tuple[Any, ...]) -> tuple[Any, ...]:
        time, running, returns, env_state, obs, carry = loop
        keys = jax.random.split(jax.random.fold_in(run_key, time), 1 + episodes)
        action, carry = policy.step_batch(carry, obs, None if greedy else keys[0])
        env_state, outcome = jax.vmap(env.step)(keys[1:], env_state, env.spaces.action.clip(action))
        finite = jnp.isfinite(outcome.reward)
        for leaf in jax.tree.leaves(obs):
            finite &= jnp.isfinite(leaf).reshape(episodes, -1).all(-1)
        returns += jnp.where(running, jnp.where(finite, outcome.reward, jnp.nan), 0.0)
        running &= finite & ~(outcome.terminated | outcome.truncated)
        return time + 1, running, returns, env_state, outcome.obs, carry

    env_state, obs = jax.vmap(env.reset)(jax.random.split(reset_key, episodes))
    carry = initial_carries(policy.agent, env.spaces, episodes)
    start = (0, jnp.ones(episodes, bool), jnp.zeros(episodes, jnp.float32), env_state, obs, carry)
    return jax.lax.while_loop(unfinished, advance, start)[2]
