"""Finite MDPs from arrays, as environments. `jaxrl.envs.exact` solves them."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxrl.envs.base import Env, Outcome, bound_for, checked_time_limit
from jaxrl.envs.spaces import Box, Discrete, Spaces
from jaxrl.errors import UsageError


class FiniteMDP(Env):
    """`S` states and `A` actions. Build one with `FiniteMDP.of`."""

    transitions: Any
    rewards: Any
    start: Any
    terminal: Any
    observations: Any
    time_limit: Any

    @classmethod
    def of(
        cls,
        transitions: ArrayLike,
        rewards: ArrayLike,
        *,
        start: ArrayLike = 0,
        terminal: ArrayLike = (),
        features: ArrayLike | None = None,
        time_limit: int = 1000,
        name: str = "finite MDP",
    ) -> Self:
        """An environment from the arrays that define it.

        Args:
            transitions: P(s′|s, a), `[S, A, S]`. The rows of terminal states are not used.
            rewards: r(s, a) `[S, A]`, or r(s, a, s′) `[S, A, S]`.
            start: The first state, or each state's chance of being it, `[S]`.
            terminal: The states that end an episode on entry, as indices or as a mask `[S]`.
            features: What each state shows, `[S, ...]`; by default, its index.
            time_limit: The steps after which an episode is truncated.
        """
        chances = np.array(transitions, np.float64)
        if chances.ndim != 3 or len(chances) != chances.shape[2] or not chances.size:
            raise UsageError(f"transitions must have shape [S, A, S], got {list(chances.shape)}")
        states, actions, _ = chances.shape
        pay = _numbers("rewards", rewards, chances.shape[: 2 if np.ndim(rewards) < 3 else 3])
        ends = _mask("terminal", terminal, states)
        first = _numbers(
            "start", start if np.ndim(start) else _mask("start", start, states), states
        )
        chances[ends] = np.eye(states)[ends, None]
        _check_chances("transitions", chances)
        _check_chances("start", first)
        if first[ends].any():
            raise UsageError("an episode cannot start in a terminal state")
        shown: Any = np.arange(states, dtype=np.int32)
        if features is not None:
            shown = _numbers("features", features, (states, *np.shape(features)[1:]))
        return cls(
            name,
            Spaces(
                Discrete(states) if features is None else Box(shown.shape[1:]), Discrete(actions)
            ),
            transitions=chances.astype(np.float32),
            rewards=np.broadcast_to(pay.reshape(states, actions, -1), chances.shape).copy(),
            start=first,
            terminal=ends,
            observations=shown,
            time_limit=checked_time_limit(time_limit),
            episode_bound=bound_for(time_limit),
        )

    def settings(self) -> dict[str, Any]:
        return dict(self.options) | {"time_limit": int(self.time_limit)}

    def source(self) -> Any:
        return self.transitions, self.rewards, self.start, self.terminal, self.observations

    def with_params(self, **changes: Any) -> Self:
        """The MDP with another `time_limit`."""
        return self.with_time_limit(changes)

    def reset(self, key: Array) -> tuple[Any, Array]:
        position = _draw(key, self.start)
        return (jnp.int32(0), position), jnp.asarray(self.observations)[position]

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Outcome]:
        (time, position), mdp = state, jax.tree.map(jnp.asarray, self)
        successor = _draw(key, mdp.transitions[position, action])
        obs, reward = mdp.observations[successor], mdp.rewards[position, action, successor]
        outcome = Outcome(obs, obs, reward, mdp.terminal[successor], time + 1 >= mdp.time_limit)
        return (time + 1, successor), outcome


def _draw(key: Array, chances: Array) -> Array:
    return jax.random.categorical(key, jnp.log(chances)).astype(jnp.int32)


def _numbers(name: str, values: ArrayLike, shape: int | tuple[int, ...]) -> np.ndarray:
    array, expected = np.array(values, np.float32), np.atleast_1d(shape).tolist()
    if list(array.shape) != expected:
        raise UsageError(f"{name} must have shape {expected}, got {list(array.shape)}")
    if not np.isfinite(array).all():
        raise UsageError(f"{name} must be finite")
    return array


def _mask(name: str, chosen: ArrayLike, states: int) -> np.ndarray:
    chosen = np.asarray(chosen)
    if chosen.dtype == bool:
        return _numbers(name, chosen, states) > 0
    if not np.isin(chosen, range(states)).all() or len(np.unique(chosen)) < chosen.size:
        raise UsageError(
            f"{name} must name states from 0 to {states - 1}, each once, got {chosen.tolist()}"
        )
    return np.isin(range(states), chosen)


def _check_chances(name: str, chances: np.ndarray) -> None:
    bad = ~((chances >= 0).all(-1) & np.isclose(chances.sum(-1), 1, rtol=0, atol=1e-5))
    if bad.any():
        row = np.argwhere(bad)[0].tolist() if bad.ndim else ""
        raise UsageError(f"{name}{row} must be probabilities that sum to 1")
