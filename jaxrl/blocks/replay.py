"""A ring of transitions from parallel environments, with n-step windows."""

import math
from typing import Any, Self

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxrl.blocks.frames import Frames
from jaxrl.blocks.packing import Layout
from jaxrl.blocks.returns import n_step_reward
from jaxrl.errors import UsageError

# The sum of two slots must fit in int32.
_MAX_CAPACITY = 2**30


class Transition(struct.PyTreeNode):
    """One step, or a batch `[B, ...]`. `next_obs` is the true successor, before any reset."""

    obs: Any
    action: Array
    reward: Array
    next_obs: Any
    terminated: Array
    truncated: Array


class Cursor(struct.PyTreeNode):
    """The slot that the next transition goes to, and how many slots are filled.

    It lies outside the buffer so that seeds can share it under `vmap`.
    """

    position: Array
    size: Array

    @classmethod
    def start(cls) -> Self:
        """The cursor of an empty buffer."""
        return cls(jnp.int32(0), jnp.int32(0))

    def draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        """Filled slots, drawn with replacement and uniform to within size / 2³²."""
        bits = jax.random.bits(key, shape, jnp.uint32)
        return (bits % self.size.astype(jnp.uint32)).astype(jnp.int32)


class Replay(struct.PyTreeNode):
    """Packed transitions. The step after slot `i` in the same environment is `i + num_envs`.

    A part of the observation that has `frames` lies there, and the rows hold only pointers to it.
    """

    rows: dict[str, Array]
    frames: list[Frames | None]
    layout: Layout = struct.field(pytree_node=False)
    capacity: int = struct.field(pytree_node=False)
    num_envs: int = struct.field(pytree_node=False)

    @classmethod
    def empty(
        cls,
        obs: Any,
        action: jax.ShapeDtypeStruct,
        *,
        capacity: int,
        num_envs: int,
        depths: Any = None,
    ) -> Self:
        """Room for `capacity` transitions, given the shape and dtype of one `obs` and `action`.

        `depths` has the form of `obs`: how many frames each part stacks, or 0 to keep it in rows.
        """
        specs, structure = jax.tree.flatten(obs)
        depths = jax.tree.leaves(depths) or [0] * len(specs)
        pointer = jax.ShapeDtypeStruct((3,), jnp.int32)
        obs = jax.tree.unflatten(
            structure, [pointer if d else spec for spec, d in zip(specs, depths, strict=True)]
        )
        number, flag = jax.ShapeDtypeStruct((), jnp.float32), jax.ShapeDtypeStruct((), bool)
        layout = Layout.of(Transition(obs, action, number, obs, flag, flag))  # type: ignore[arg-type]
        if capacity > _MAX_CAPACITY:
            size = capacity * layout.row_bytes / 1e9
            raise UsageError(
                f"a replay buffer of {capacity:,} steps needs {size:,.1f} GB; "
                f"its size must be at most {_MAX_CAPACITY:,}"
            )
        frames = [
            Frames.empty(spec, depth=depth, capacity=capacity, num_envs=num_envs) if depth else None
            for spec, depth in zip(specs, depths, strict=True)
        ]
        return cls(layout.zeros(capacity), frames, layout, capacity, num_envs)

    def next_slots(self, cursor: Cursor, count: int) -> Array:
        """The slots `[count]` that the next `count` transitions will fill."""
        return self._wrap(cursor.position + jnp.arange(count, dtype=jnp.int32))

    def add(self, cursor: Cursor, steps: Transition) -> tuple[Self, Cursor]:
        """Store `steps` `[T, num_envs, ...]` over the oldest transitions."""
        chex.assert_shape(steps.reward, (None, self.num_envs))
        count = math.prod(steps.reward.shape)
        if count > self.capacity:
            raise UsageError(f"{count} steps do not fit in a replay buffer of {self.capacity}")
        slots, frames = self.next_slots(cursor, count), list(self.frames)
        (obs, structure), next_obs = jax.tree.flatten(steps.obs), jax.tree.leaves(steps.next_obs)
        for part, store in enumerate(self.frames):
            if store is not None:
                frames[part], obs[part] = store.add(obs[part], next_obs[part])
                next_obs[part] = obs[part]
        steps = steps.replace(
            obs=jax.tree.unflatten(structure, obs), next_obs=jax.tree.unflatten(structure, next_obs)
        )
        rows = jax.tree.map(
            lambda old, new: old.at[slots].set(new, unique_indices=True, mode="promise_in_bounds"),
            self.rows,
            self.layout.pack(steps, count),
        )
        size = jnp.minimum(cursor.size + count, self.capacity)
        return self.replace(rows=rows, frames=frames), Cursor(
            self._wrap(cursor.position + count), size
        )

    def read(self, slots: Array) -> Transition:
        """The transitions in `slots`, of any shape."""
        return self._with_images(self._rows(slots))

    def intact(self, slots: Array) -> Array | None:
        """Which `slots` still have all their frames; None if there are no `frames`."""
        parts = zip(self.frames, jax.tree.leaves(self._rows(slots).obs), strict=True)
        each = [store.intact(pointers) for store, pointers in parts if store is not None]
        return jnp.stack(each).all(0) if each else None

    def read_n_step(
        self, cursor: Cursor, slots: Array, *, n: int, gamma: ArrayLike
    ) -> tuple[Transition, Array]:
        """Windows of k ≤ `n` steps from `slots` `[B]`, each as one transition, and γᵏ `[B]`.

        The reward is Σᵢ γⁱ·rᵢ; the successor and flags are those of the last step. A window stops
        at either flag, at the newest step, and where the stored steps do not follow each other.
        """
        chex.assert_rank(slots, 1)
        if n == 1:
            return self.read(slots), jnp.full(slots.shape, gamma, jnp.float32)
        ahead = jnp.arange(n, dtype=jnp.int32)[:, None] * self.num_envs
        window = self._rows(self._wrap(slots + ahead))
        newer_slots = self._wrap(cursor.position - 1 - slots + self.capacity)
        stop = window.terminated | window.truncated | (ahead + self.num_envs > newer_slots)
        parts = zip(self.frames, *map(jax.tree.leaves, (window.next_obs, window.obs)), strict=True)
        for store, next_obs, obs in parts:
            following = jnp.roll(obs, -1, axis=0)
            stop |= _differ(next_obs, following) if store is None else Frames.is_start(following)
        reward, discount, last = n_step_reward(window.reward, stop=stop, gamma=gamma)
        first = jax.tree.map(lambda leaf: leaf[0], window)
        end = self._rows(self._wrap(slots + last * self.num_envs))
        return self._with_images(
            end.replace(obs=first.obs, action=first.action, reward=reward)
        ), discount

    def _rows(self, slots: Array) -> Transition:
        rows = jax.tree.map(lambda rows: rows.at[slots].get(mode="promise_in_bounds"), self.rows)
        return self.layout.unpack(rows)

    def _with_images(self, steps: Transition) -> Transition:
        def images(obs: Any, successor: bool) -> Any:
            leaves, structure = jax.tree.flatten(obs)
            parts = zip(self.frames, leaves, strict=True)
            read = [
                x if store is None else store.read(x, successor=successor) for store, x in parts
            ]
            return jax.tree.unflatten(structure, read)

        return steps.replace(obs=images(steps.obs, False), next_obs=images(steps.next_obs, True))

    def _wrap(self, slots: Array) -> Array:
        return jax.lax.rem(slots, jnp.int32(self.capacity))


def _differ(left: Array, right: Array) -> Array:
    """Where observations `[n, B, ...]` are not the same one, `[n, B]`."""
    # XLA may compute an observation twice and round the copies differently.
    left, right = (obs.reshape(*obs.shape[:2], -1).astype(jnp.float32) for obs in (left, right))
    return jnp.abs(left - right).max(-1) > 1e-5 * jnp.abs(left).max(-1)
