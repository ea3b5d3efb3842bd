"""Tiny environments, each of which shows one kind of fault."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.envs import Box, Discrete, Env, Outcome, Space, Spaces
from jaxrl.envs.base import bound_for

_TWO_ACTIONS = Discrete(2)


def _outcome(obs: Any, reward: Any, terminated: Any = False, truncated: Any = False) -> Outcome:
    return Outcome(obs, obs, jnp.float32(reward), jnp.bool_(terminated), jnp.bool_(truncated))


class _Chain(Env):
    """Moves from `start` to state 1 and stays there. A step from there earns `pay`.

    Every step loses `cost`·‖action − best‖², and an action out of bounds earns NaN. The probes
    differ only in these numbers, so they share compiled programs.
    """

    start: Any
    time_limit: Any
    terminates: Any
    pay: Any
    cost: Any
    best: Any

    def reset(self, key: Array) -> tuple[Any, Array]:
        return (jnp.int32(0), jnp.int32(self.start)), jnp.int32(self.start)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Outcome]:
        time, position = state
        reward = self.pay * position - self.cost * jnp.square(action - self.best).sum()
        reward = jnp.where(jnp.all(action == self.spaces.action.clip(action)), reward, jnp.nan)
        outcome = _outcome(jnp.int32(1), reward, self.terminates, time + 1 >= self.time_limit)
        return (time + 1, outcome.next_obs), outcome


def _chain(
    action: Space,
    *,
    start: int = 1,
    time_limit: int = 5,
    terminates: bool = False,
    pay: float = 1.0,
    best: Any = None,
) -> Env:
    return _Chain(
        "probe",
        Spaces(Discrete(2), action),
        start=np.int32(start),
        time_limit=np.int32(time_limit),
        terminates=np.bool_(terminates),
        pay=np.float32(pay),
        cost=np.float32(best is not None),
        best=np.full(action.spec.shape, 0 if best is None else best, np.float32),
        episode_bound=bound_for(time_limit),
    )


def loop(action: Space = _TWO_ACTIONS, time_limit: int = 5) -> Env:
    """One state, observed as 1, that pays 1 on every step and never terminates: V = 1/(1 − γ).

    An agent that takes the time limit for termination finds less.
    """
    return _chain(action, time_limit=time_limit)


def two_states(action: Space = _TWO_ACTIONS, time_limit: int = 5) -> Env:
    """0 → 1 pays 0 and 1 → 1 pays 1: V(0) = γ/(1 − γ) and V(1) = 1/(1 − γ).

    An agent that bootstraps from the observation after the reset finds less.
    """
    return _chain(action, start=0, time_limit=time_limit)


def one_step(action: Space = _TWO_ACTIONS, pay: float = 2.0) -> Env:
    """One step, observed as 1, that earns `pay` and terminates: V = `pay`.

    An agent that bootstraps after termination finds more.
    """
    return _chain(action, terminates=True, pay=pay)


def best_action(action: Space, best: float | Sequence[float]) -> Env:
    """One step, observed as 1, that pays −‖action − `best`‖², or NaN out of bounds."""
    return _chain(action, terminates=True, pay=0, best=best)


class _ShortOrLong(Env):
    def reset(self, key: Array) -> tuple[Any, Array]:
        return jnp.where(jax.random.bernoulli(key), jnp.int32(1), 100), jnp.ones(1)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Outcome]:
        return state - 1, _outcome(jnp.ones(1), 1.0, terminated=state == 1)


def short_or_long(action: Space = _TWO_ACTIONS) -> Env:
    """Episodes of 1 or 100 steps with equal chance, paying 1 a step: a mean return of 50.5.

    An average over the first episodes to finish finds less.
    """
    return _ShortOrLong("short or long", Spaces(Box((1,)), action), episode_bound=100)


class _Wander(Env):
    def reset(self, key: Array) -> tuple[Any, Array]:
        obs = jax.random.normal(key, (3,), jnp.float32)
        return (jnp.int32(0), obs), obs

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Outcome]:
        (time, obs), push = state, action.mean(dtype=jnp.float32)
        noise = jax.random.normal(key, (4,), jnp.float32)
        outcome = _outcome(obs / 2 + noise[1:] + push / 10, obs[0] * push, noise[0] > 1, time >= 5)
        return (time + 1, outcome.obs), outcome


def wander(action: Space = _TWO_ACTIONS) -> Env:
    """Random vectors and rewards, with episodes that end in both ways. It has no known values."""
    return _Wander("wander", Spaces(Box((3,)), action), episode_bound=6)
