"""What a rollout gives an update."""

import math
from collections.abc import Callable
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.blocks import Transition, any_in_batch, mean_over_shards, running_return

Carry = TypeVar("Carry")

# Whole episodes are made and read in parts of this many steps, so that padding costs little.
PART_LENGTH = 16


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
        valid: In a trajectory of whole episodes, the steps that were taken. The others come after
            them and are all 0.

    A trajectory from elsewhere needs only the first six.
    """

    extras: Any = None
    carry: Any = None
    episode_return: Array | None = None
    episode_length: Array | None = None
    valid: Array | None = None

    @property
    def ended(self) -> Array:
        """Where the next step belongs to a new episode. This is no signal for bootstrapping."""
        return self.terminated | self.truncated

    @property
    def steps(self) -> int | Array:
        """How many steps were taken."""
        return self.reward.size if self.valid is None else self.valid.sum()

    def next_action(self, otherwise: Array) -> Array:
        """The action that followed each step, or `otherwise` where none did, `[T, N, ...]`."""
        unknown = self.ended.at[-1].set(True)
        unknown = jnp.expand_dims(unknown, range(2, otherwise.ndim))
        return jnp.where(unknown, otherwise, jnp.roll(self.action, -1, axis=0))

    def masked(self, valid: Array) -> Self:
        """The steps that are `valid` `[T, N]`, with zeros in place of the others."""

        def mask(leaf: Array) -> Array:
            return jnp.where(
                jnp.expand_dims(valid, range(2, leaf.ndim)), leaf, jnp.zeros_like(leaf)
            )

        steps = jax.tree.map(mask, self.replace(carry=None, valid=None))
        return steps.replace(carry=self.carry, valid=valid)

    def with_totals(self, before: Array) -> tuple[Self, Array]:
        """Fill in `episode_return` and `episode_length`, going on from `before`, `[N, 2]`.

        Also returns the `before` of the next trajectory.
        """
        taken = jnp.ones_like(self.reward) if self.valid is None else self.valid
        gains = jnp.stack([self.reward, taken], axis=-1)
        ended = jnp.broadcast_to(self.ended[..., None], gains.shape)
        totals, after = running_return(gains, ended=ended, before=before)
        return self.replace(episode_return=totals[..., 0], episode_length=totals[..., 1]), after

    def fold(
        self,
        visit: Callable[[Carry, Self], Carry],
        carry: Carry,
        *,
        reverse: bool = False,
        axis_name: str | None = None,
    ) -> Carry:
        """`carry = visit(carry, part)` for consecutive parts in time, skipping most padding.

        Without `valid`, the one part is the whole. A part can still hold no valid step.
        """
        if self.valid is None:
            return visit(carry, self)
        length = math.gcd(len(self.valid), PART_LENGTH)
        used = self.valid.reshape(len(self.valid) // length, -1).any(1)
        used = any_in_batch(mean_over_shards(used.astype(jnp.float32), axis_name) > 0)

        def visit_if_used(carry: Carry, index: Array) -> tuple[Carry, None]:
            visited = jax.lax.cond(
                used[index], lambda: visit(carry, self.part(index)), lambda: carry
            )
            return visited, None

        return jax.lax.scan(visit_if_used, carry, jnp.arange(len(used)), reverse=reverse)[0]

    def part(self, index: int | Array) -> Self:
        """One of the parts that `fold` visits, without the carry."""
        length = math.gcd(len(self.reward), PART_LENGTH)
        return jax.tree.map(
            lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, index * length, length),
            self.replace(carry=None),
        )

    def flat(self) -> Self:
        """The steps as one batch, `[T·N, ...]`, without the carry."""
        return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), self.replace(carry=None))

    def transitions(self) -> Transition:
        """The part that replay stores."""
        return Transition(
            self.obs, self.action, self.reward, self.next_obs, self.terminated, self.truncated
        )
