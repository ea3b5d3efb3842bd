"""Finite MDPs from Sutton and Barto, Reinforcement Learning: An Introduction (2018)."""

from collections.abc import Callable

import numpy as np

from jaxrl.envs.finite import FiniteMDP
from jaxrl.errors import UsageError


def random_walk(states: int = 5, time_limit: int = 1000) -> FiniteMDP:
    """A row of `states` between two terminal ones. Action 0 goes left, and 1 right.

    Leaving on the right pays 1. With random actions and γ = 1, V(s) = s / (`states` + 1).
    """
    if states < 1 or states != int(states):
        raise UsageError(f"states must be a whole number from 1, got {states}")
    size = int(states) + 2
    successor = np.clip(np.arange(size)[:, None] + np.array([-1, 1]), 0, size - 1)
    return FiniteMDP.of(
        np.eye(size)[successor],
        successor == size - 1,
        start=size // 2,
        terminal=[0, size - 1],
        time_limit=time_limit,
        name="RandomWalk-finite",
    )


def cliff_walking(time_limit: int = 200) -> FiniteMDP:
    """A 4 × 12 grid, numbered by rows, with the actions up, right, down and left.

    The start and the goal are the bottom corners, and the cliff lies between them. A step pays −1,
    and one off the cliff pays −100 and returns to the start. The best return is −13.
    """
    row, column = np.divmod(np.arange(48)[:, None], 12)
    successor = 12 * np.clip(row + np.array([-1, 0, 1, 0]), 0, 3)
    successor += np.clip(column + np.array([0, 1, 0, -1]), 0, 11)
    falls = (successor > 36) & (successor < 47)
    return FiniteMDP.of(
        np.eye(48)[np.where(falls, 36, successor)],
        np.where(falls, -100, -1),
        start=36,
        terminal=[47],
        time_limit=time_limit,
        name="CliffWalking-finite",
    )


def short_corridor(time_limit: int = 1000) -> FiniteMDP:
    """Three states that look alike; the second swaps left (0) and right (1). A step pays −1.

    No deterministic policy reaches the goal. The best goes right with chance 2 − √2, for −11.66.
    """
    return FiniteMDP.of(
        np.eye(4)[[[0, 1], [2, 0], [1, 3], [3, 3]]],
        -np.ones((4, 2)),
        terminal=[3],
        features=np.ones((4, 1)),
        time_limit=time_limit,
        name="ShortCorridor-finite",
    )


def baird(time_limit: int = 1000) -> FiniteMDP:
    """Seven states with eight features and no reward. Action 1 leads to the last state.

    Action 0 leads to any of the others. Linear TD for action 1 diverges on evenly drawn states.
    """
    features = np.c_[np.diag([2] * 6 + [1]), [1] * 6 + [2]]
    moves = np.array([[1 / 6] * 6 + [0], [0] * 6 + [1]])
    return FiniteMDP.of(
        np.broadcast_to(moves, (7, 2, 7)),
        np.zeros((7, 2)),
        start=np.full(7, 1 / 7),
        features=features,
        time_limit=time_limit,
        name="Baird-finite",
    )


TEXTBOOK: dict[str, Callable[..., FiniteMDP]] = {
    "RandomWalk-finite": random_walk,
    "CliffWalking-finite": cliff_walking,
    "ShortCorridor-finite": short_corridor,
    "Baird-finite": baird,
}
