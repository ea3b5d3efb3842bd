"""Exact solutions of a `FiniteMDP`, in float64 on the host.

A `policy` is π(a|s), `[S, A]`. Terminal states are worth 0. The time limit plays no part, just as
in the values that a bootstrapping agent learns.
"""

from collections.abc import Callable
from typing import Any, Literal

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxrl.envs.finite import FiniteMDP
from jaxrl.errors import UsageError, unknown_name

_MOST_SWEEPS = 1_000_000
_ENDLESS = "an episode may never end, so gamma must be below 1"
_SEPARATE = (
    "the policy splits the states into separate chains, so no one distribution is stationary"
)


def values(mdp: FiniteMDP, policy: ArrayLike, gamma: float) -> np.ndarray:
    """V^π, `[S]`."""
    moves, reward = _under(mdp, policy)
    return _solve(np.eye(len(moves)) - _discount(gamma) * moves, reward, _ENDLESS)


def action_values(mdp: FiniteMDP, policy: ArrayLike, gamma: float) -> np.ndarray:
    """Q^π, `[S, A]`."""
    moves, reward = _model(mdp)
    return reward + gamma * moves @ values(mdp, policy, gamma)


def optimal_action_values(mdp: FiniteMDP, gamma: float) -> np.ndarray:
    """Q*, `[S, A]`, by value iteration."""
    moves, reward = _model(mdp)
    q, discounted = reward, _discount(gamma) * moves
    for _ in range(_MOST_SWEEPS):
        q, before = reward + discounted @ q.max(1), q
        if np.abs(q - before).max() <= 1e-14 * np.abs(q).max():
            return q
    raise UsageError(f"value iteration does not settle: {_ENDLESS}")


def stationary_distribution(mdp: FiniteMDP, policy: ArrayLike) -> np.ndarray:
    """d, `[S]`: the long-run share of steps taken in each state, with a restart at termination."""
    chain = np.einsum("sa,sat->st", _checked(mdp, policy), _restarting(mdp))
    return _solve(np.eye(len(chain)) - chain.T + 1, np.ones(len(chain)), _SEPARATE).clip(0)


def start_value(mdp: FiniteMDP, policy: ArrayLike, gamma: float) -> float:
    """The objective "start": the expected V^π of the first state."""
    return float(_normalized(mdp.start) @ values(mdp, policy, gamma))


def average_value(mdp: FiniteMDP, policy: ArrayLike, gamma: float) -> float:
    """The objective "average": Σ d(s)·V^π(s), which is r̄/(1 − γ) if nothing terminates."""
    return float(stationary_distribution(mdp, policy) @ values(mdp, policy, gamma))


def average_reward(mdp: FiniteMDP, policy: ArrayLike) -> float:
    """r̄: the long-run reward per step."""
    return float(stationary_distribution(mdp, policy) @ _under(mdp, policy)[1])


def policy_gradient(
    mdp: FiniteMDP,
    policy: Callable[[Any], jax.Array],
    params: Any,
    gamma: float,
    objective: Literal["start", "average"] = "start",
) -> Any:
    """The gradient of `objective` in `params`, where `policy(params)` is π `[S, A]` in JAX."""
    if objective not in ("start", "average"):
        raise unknown_name("objective", objective, ("start", "average"))
    probs, pull_back = jax.vjp(policy, params)
    moves, identity = _under(mdp, probs)[0], np.eye(len(probs))
    first = _normalized(mdp.start) if objective == "start" else stationary_distribution(mdp, probs)
    visits = _solve(identity - gamma * moves.T, first, _ENDLESS)
    slope = visits[:, None] * action_values(mdp, probs, gamma)
    if objective == "average":  # d moves too: this is the average-reward gradient with V as reward.
        chain = np.einsum("sa,sat->st", _checked(mdp, probs), _restarting(mdp))
        gains = _solve(identity - chain + first, values(mdp, probs, gamma), _SEPARATE)
        slope += first[:, None] * (_restarting(mdp) @ gains)
    # Probabilities sum to 1, so centring changes nothing but the rounding.
    slope -= (np.asarray(probs) * slope).sum(1, keepdims=True)
    return pull_back(slope.astype(probs.dtype))[0]


def _model(mdp: FiniteMDP) -> tuple[np.ndarray, np.ndarray]:
    """The chances `[S, A, S]` of going on to a state that is not terminal, and r `[S, A]`."""
    going, chances = ~np.asarray(mdp.terminal), _normalized(mdp.transitions)
    return chances * going, (chances * np.asarray(mdp.rewards)).sum(-1) * going[:, None]


def _restarting(mdp: FiniteMDP) -> np.ndarray:
    moves, _ = _model(mdp)
    return moves + (1 - moves.sum(-1, keepdims=True)) * _normalized(mdp.start)


def _under(mdp: FiniteMDP, policy: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    (moves, reward), probs = _model(mdp), _checked(mdp, policy)
    return np.einsum("sa,sat->st", probs, moves), (probs * reward).sum(1)


def _checked(mdp: FiniteMDP, policy: ArrayLike) -> np.ndarray:
    probs, shape = np.asarray(policy, np.float64), mdp.transitions.shape[:2]
    if probs.shape != shape or (probs < 0).any() or not np.allclose(probs.sum(1), 1, atol=1e-4):
        raise UsageError(f"policy must have shape {list(shape)}, and rows of probabilities")
    return _normalized(probs)


def _normalized(chances: ArrayLike) -> np.ndarray:
    chances = np.asarray(chances, np.float64)
    return chances / chances.sum(-1, keepdims=True)


def _discount(gamma: float) -> float:
    if not 0 <= gamma <= 1:
        raise UsageError(f"gamma must be a number in [0, 1], got {gamma}")
    return gamma


def _solve(matrix: np.ndarray, right: np.ndarray, if_singular: str) -> np.ndarray:
    if np.linalg.matrix_rank(matrix, tol=1e-12) < len(matrix):
        raise UsageError(if_singular)
    return np.linalg.solve(matrix, right)
