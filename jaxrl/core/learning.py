"""`init`, `rollout`, `update` and `step`: the work that is the same for every agent."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.blocks import Cursor, Moments, mean_over_shards, running_return, sum_over_shards
from jaxrl.core import hosting
from jaxrl.core.acting import compiled_rollout, start_episodes
from jaxrl.core.agent import Agent, Metrics
from jaxrl.core.checks import (
    check_state,
    check_trainable,
    checked_trajectory,
    init_agent,
    typed_key,
)
from jaxrl.core.clock import Clock, Count
from jaxrl.core.faults import Fault
from jaxrl.core.ranges import Range
from jaxrl.core.state import Normalizers, TrainState
from jaxrl.core.trajectory import Trajectory
from jaxrl.envs import Env, HostEnv, Space, Spaces


def init(
    agent: Agent, env: Env | Spaces, key: Array, *, steps: Any, axis_name: str | None = None
) -> TrainState:
    """The state of one seed, whose schedules will run over a budget of `steps` environment steps.

    Give `Spaces` in place of an environment to learn from trajectories of your own. With the
    `axis_name` of a mapped axis, it is one shard of the seed: all get the same parameters, each has
    its own environments and random numbers, and `update` reduces over that axis.
    """
    check_trainable(agent, env)
    return init_unchecked(agent, env, typed_key(key), budget(agent, steps), axis_name)


def budget(agent: Agent, steps: Any) -> Count:
    """`steps` as a count, checked against the agent unless it is traced."""
    if not isinstance(steps, jax.core.Tracer):
        steps = Range(1, 2**63, "[)").integer("steps", steps)
        agent.check_budget(steps)
    return Count.of(steps)


@functools.partial(jax.jit, static_argnames="axis_name")
def init_unchecked(
    agent: Agent, env: Env | Spaces, key: Array, budget: Count, axis_name: str | None
) -> TrainState:
    """The compiled part of `init`."""
    key, agent_key, env_key = jax.random.split(key, 3)
    if axis_name is not None:
        key, env_key = jax.random.split(jax.random.fold_in(key, jax.lax.axis_index(axis_name)))
    spaces = env if isinstance(env, Spaces) else env.spaces
    params, learner = init_agent(agent, spaces, agent_key)
    return TrainState(
        params=params,
        learner=learner,
        normalizers=Normalizers(
            obs=spaces.observation.map(_empty_moments),
            returns=Moments.empty(),
            discounted_return=jnp.zeros(agent.num_envs, jnp.float32),
        ),
        episodes=None if isinstance(env, Spaces) else start_episodes(agent, env, env_key),
        spaces=spaces,
        key=key,
        clock=Clock(
            steps=Count.of(0), budget=budget, cursor=Cursor.start(), per_seed=agent.whole_episodes
        ),
        fault=Fault.none(),
        recent_episode=jnp.zeros(2, jnp.float32),
        axis_name=axis_name,
    )


def _empty_moments(space: Space) -> Moments | None:
    return None if space.moments_shape is None else Moments.empty(space.moments_shape)


def rollout(agent: Agent, env: Env, state: TrainState) -> tuple[TrainState, Trajectory]:
    """Act for `agent.rollout_length` steps in each environment, going on from the last rollout.

    The trajectory is `[rollout_length, num_envs, ...]`. For an agent with `whole_episodes`, each
    environment goes on to the end of its episode, and the trajectory has room for the longest.
    """
    if isinstance(env, HostEnv):
        return hosting.rollout(agent, env, state)
    return compiled_rollout(agent, env, state)


@jax.jit
def update(agent: Agent, state: TrainState, trajectory: Trajectory) -> tuple[TrainState, Metrics]:
    """Learn from `trajectory` `[T, num_envs, ...]`, and add its steps to the clock.

    The metrics are scalars: the agent's own, the number of `episodes` that ended, and their mean
    `episode_return` and `episode_length`. If none ended, those two repeat their last values.
    """
    check_state(agent, state)
    trajectory = checked_trajectory(agent, state, trajectory)
    key, update_key = jax.random.split(state.key)
    start = state.clock.steps

    # Rewards never reach the policy, so their scale can follow the trajectory at once. The
    # observations' statistics must stay as the rollout saw them until the update is over.
    learned, limit = trajectory, agent.reward_clip
    if limit is not None:
        learned = trajectory.replace(reward=jnp.clip(trajectory.reward, -limit, limit))
    state = _track_returns(agent, state.replace(key=key), learned)
    state, metrics = agent.update(state, learned, update_key)
    state = _track_observations(agent, state, trajectory)
    if state.axis_name is not None:
        means = {
            k: v for k, v in metrics.items() if jnp.issubdtype(jnp.result_type(v), jnp.floating)
        }
        metrics = metrics | mean_over_shards(means, state.axis_name)

    state = state.replace(
        clock=state.clock.replace(steps=start + state.steps_in(trajectory)),
        fault=state.fault.record(start, trajectory, metrics, state.axis_name),
    )
    return _report_episodes(state, trajectory, metrics)


def step(agent: Agent, env: Env, state: TrainState) -> tuple[TrainState, Metrics]:
    """One `rollout` and its `update`: `agent.steps_per_rollout` environment steps.

    Returns the next state, with the same shapes, and the scalar metrics of `update`.
    """
    if isinstance(env, HostEnv):
        return update(agent, *hosting.rollout(agent, env, state))
    return _compiled_step(agent, env, state)


@jax.jit
def _compiled_step(agent: Agent, env: Env, state: TrainState) -> tuple[TrainState, Metrics]:
    return update(agent, *compiled_rollout(agent, env, state))


def step_shapes(agent: Agent, env: Env, state: TrainState) -> tuple[Trajectory, Metrics]:
    """The shapes of a step's trajectory and metrics, for any environment."""
    if isinstance(env, HostEnv):
        collected = jax.eval_shape(hosting.blank_collection, agent, env, state)
        trajectory = hosting.finish.eval_shape(agent, state, collected)[2]
    else:
        trajectory = compiled_rollout.eval_shape(agent, env, state)[1]
    return trajectory, update.eval_shape(agent, state, trajectory)[1]


def _track_returns(agent: Agent, state: TrainState, trajectory: Trajectory) -> TrainState:
    def add(old: Normalizers, part: Trajectory) -> Normalizers:
        returns, so_far = running_return(
            part.reward, ended=part.ended, before=old.discounted_return, gamma=agent.gamma
        )
        moments = old.returns.add(returns, state.axis_name, part.valid)
        return old.replace(returns=moments, discounted_return=so_far)

    return _track(add, state, trajectory) if agent.normalize_rewards else state


def _track_observations(agent: Agent, state: TrainState, trajectory: Trajectory) -> TrainState:
    def add(old: Normalizers, part: Trajectory) -> Normalizers:
        def of_part(space: Space, moments: Moments | None, obs: Array) -> Moments | None:
            if moments is None:
                return None
            valid, samples = part.valid, obs.shape[: obs.ndim - moments.mean.ndim]
            if valid is not None:  # Each pixel of an image is a sample.
                valid = jnp.broadcast_to(jnp.expand_dims(valid, range(2, len(samples))), samples)
            return moments.add(space.features(obs), state.axis_name, valid)

        return old.replace(obs=state.spaces.observation.map(of_part, old.obs, part.obs))

    return _track(add, state, trajectory) if agent.normalize_observations else state


def _track(add: Any, state: TrainState, trajectory: Trajectory) -> TrainState:
    normalizers = trajectory.fold(add, state.normalizers, axis_name=state.axis_name)
    return state.replace(normalizers=normalizers)


def _report_episodes(
    state: TrainState, trajectory: Trajectory, metrics: Metrics
) -> tuple[TrainState, Metrics]:
    if trajectory.episode_return is None or trajectory.episode_length is None:
        return state, metrics
    totals = [
        trajectory.episode_return,
        trajectory.episode_length,
        jnp.ones_like(trajectory.reward),
    ]
    sums = jnp.where(trajectory.ended, jnp.stack(totals), 0.0).sum((1, 2))
    sums = sum_over_shards(sums, state.axis_name)
    count = sums[2]
    recent = jnp.where(count > 0, sums[:2] / jnp.maximum(count, 1), state.recent_episode)
    return state.replace(recent_episode=recent), {
        **metrics,
        "episodes": count.astype(jnp.int32),
        "episode_return": recent[0],
        "episode_length": recent[1],
    }
