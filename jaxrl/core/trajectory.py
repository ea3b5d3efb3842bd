"""What a rollout gives an update."""

from typing import Any, Self

import jax
from jax import Array

from jaxrl.blocks import Transition


class Trajectory(Transition):
    """`T` steps of `N` environments, `[T, N, ...]`, with raw observations and rewards.

    Attributes:
        obs: The observation that the action answers.
        action: In the agent's units: an index, or a vector in which ±1 are the bounds, unclipped.
        reward: In the environment's units.
        next_obs: The true successor, before any reset.
        terminated: The task ended, so the successor is worth nothing.
        truncated: A time limit ended the episode, so the successor keeps its value.
        extras: What the agent's `act` recorded.
        carry: The agent's memory before the first step, `[N, ...]`.
        episode_return: The sum of the episode's rewards up to and including this step.
        episode_length: The number of the episode's steps up to and including this one.

    A trajectory from elsewhere needs only the first six.
    """

    extras: Any = None
    carry: Any = None
    episode_return: Array | None = None
    episode_length: Array | None = None

    @property
    def ended(self) -> Array:
        """Where the next step belongs to a new episode. This is no signal for bootstrapping."""
        return self.terminated | self.truncated

    def flat(self) -> Self:
        """The steps as one batch, `[T·N, ...]`, without the carry."""
        return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), self.replace(carry=None))

    def transitions(self) -> Transition:
        """The part that replay stores."""
        return Transition(
            self.obs, self.action, self.reward, self.next_obs, self.terminated, self.truncated
        )
