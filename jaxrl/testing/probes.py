"""Tiny environments, each of which shows one kind of fault."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.envs import Box, Discrete, Env, Outcome, Space, Spaces

_TWO_ACTIONS = Discrete(2)
_BLANK = Box((1,))


def _outcome(obs: Any, reward: Any, terminated: Any = False, truncated: Any = False) -> Outcome:
    return Outcome(obs, obs, jnp.float32(reward), jnp.bool_(terminated), jnp.bool_(truncated))


class _Chain(Env):
    """Moves from `start` to state 1 and stays there. A step from state 1 pays 1."""

    start: Any
    time_limit: Any

    def reset(self, key: Array) -> tuple[Any, Array]:
        return (jnp.int32(0), jnp.int32(self.start)), jnp.int32(self.start)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Outcome]:
        time, position = state
        outcome = _outcome(jnp.int32(1), position, truncated=time + 1 >= self.time_limit)
        return (time + 1, outcome.next_obs), outcome


def loop(action: Space = _TWO_ACTIONS, time_limit: int = 5) -> Env:
    """One state, observed as 1, that pays 1 on every step and never terminates: V = 1/(1 − γ).

    An agent that takes the time limit for termination finds less.
    """
    return _Chain("loop", Spaces(Discrete(2), action), np.int32(1), np.int32(time_limit))


def two_states(action: Space = _TWO_ACTIONS, time_limit: int = 5) -> Env:
    """0 → 1 pays 0 and 1 → 1 pays 1: V(0) = γ/(1 − γ) and V(1) = 1/(1 − γ).

    An agent that bootstraps from the observation after the reset finds less.
    """
    return _Chain("two states", Spaces(Discrete(2), action), np.int32(0), np.int32(time_limit))


class _BestAction(Env):
    best: Any

    def reset(self, key: Array) -> tuple[Any, Array]:
        return (), jnp.ones(1)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Outcome]:
        within = jnp.all(action == self.spaces.action.clip(action))
        reward = jnp.where(within, -jnp.square(action - self.best).sum(), jnp.nan)
        return state, _outcome(jnp.ones(1), reward, terminated=True)


def best_action(*, low: Sequence[float], high: Sequence[float], best: Sequence[float]) -> Env:
    """One step that pays −‖action − best‖², or NaN for an action that is out of bounds."""
    lows, highs, bests = np.array([low, high, best], np.float32)
    return _BestAction("best action", Spaces(_BLANK, Box(bests.shape, low=lows, high=highs)), bests)


class _ShortOrLong(Env):
    def reset(self, key: Array) -> tuple[Any, Array]:
        return jnp.where(jax.random.bernoulli(key), jnp.int32(1), 100), jnp.ones(1)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Outcome]:
        return state - 1, _outcome(jnp.ones(1), 1.0, terminated=state == 1)


def short_or_long(action: Space = _TWO_ACTIONS) -> Env:
    """Episodes of 1 or 100 steps with equal chance, paying 1 a step: a mean return of 50.5.

    An average over the first episodes to finish finds less.
    """
    return _ShortOrLong("short or long", Spaces(_BLANK, action))
