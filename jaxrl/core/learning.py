"""`init`, `update` and `step`: the work around an agent that is the same for all of them."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.blocks import Cursor, Moments, running_return
from jaxrl.core.acting import rollout, start_episodes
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
from jaxrl.envs import Env, Spaces


def init(agent: Agent, env: Env | Spaces, key: Array, *, steps: Any) -> TrainState:
    """The state of one seed, whose schedules will run over a budget of `steps` environment steps.

    Give `Spaces` in place of an environment to learn from trajectories of your own.
    """
    check_trainable(agent, env)
    return init_unchecked(agent, env, typed_key(key), budget(agent, steps))


def budget(agent: Agent, steps: Any) -> Count:
    """`steps` as a count, checked against the agent unless it is traced."""
    if not isinstance(steps, jax.core.Tracer):
        steps = Range(1, 2**63, "[)").integer("steps", steps)
        agent.check_budget(steps)
    return Count.of(steps)


@jax.jit
def init_unchecked(agent: Agent, env: Env | Spaces, key: Array, budget: Count) -> TrainState:
    """The compiled part of `init`."""
    key, agent_key, env_key = jax.random.split(key, 3)
    spaces = env if isinstance(env, Spaces) else env.spaces
    params, learner = init_agent(agent, spaces, agent_key)
    return TrainState(
        params=params,
        learner=learner,
        normalizers=Normalizers(
            obs=Moments.empty(spaces.observation.spec.shape),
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
    )


@jax.jit
def update(agent: Agent, state: TrainState, trajectory: Trajectory) -> tuple[TrainState, Metrics]:
    """Learn from `trajectory`, and add its steps to the clock.

    The metrics are scalars: the agent's own, the number of `episodes` that ended, and their mean
    `episode_return` and `episode_length`. If none ended, those two repeat their last values.
    """
    check_state(agent, state)
    trajectory = checked_trajectory(agent, state, trajectory)
    key, update_key = jax.random.split(state.key)
    start = state.clock.steps

    # Rewards never reach the policy, so their scale can follow the trajectory at once. The
    # observations' statistics must stay as the rollout saw them until the update is over.
    state = _track_returns(agent, state.replace(key=key), trajectory)
    state, metrics = agent.update(state, trajectory, update_key)
    state = _track_observations(agent, state, trajectory)

    state = state.replace(
        clock=state.clock.replace(steps=start + state.steps_in(trajectory)),
        fault=state.fault.record(start, trajectory, metrics),
    )
    return _report_episodes(state, trajectory, metrics)


@jax.jit
def step(agent: Agent, env: Env, state: TrainState) -> tuple[TrainState, Metrics]:
    """One `rollout` and its `update`: `agent.steps_per_rollout` environment steps."""
    return update(agent, *rollout(agent, env, state))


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
        return old.replace(
            obs=old.obs.add(part.obs.astype(jnp.float32), state.axis_name, part.valid)
        )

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
    count = sums[2]
    recent = jnp.where(count > 0, sums[:2] / jnp.maximum(count, 1), state.recent_episode)
    return state.replace(recent_episode=recent), {
        **metrics,
        "episodes": count.astype(jnp.int32),
        "episode_return": recent[0],
        "episode_length": recent[1],
    }
