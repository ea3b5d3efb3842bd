"""Large images in replay, with each frame stored once."""

from typing import Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

# The frames kept for the starts of episodes: a share of the capacity, or else so many starts.
_SHARE_FOR_STARTS = 1 / 32
_FEWEST_STARTS = 4096


class Frames(struct.PyTreeNode):
    """The newest frame of each step's `next_obs` in one ring, and whole starts in a smaller one.

    A start is an `obs` that is not the step before's `next_obs`. So final observations are exact,
    however the environment pads its stack after a reset. A step is found by its pointer `[3]`: its
    place in the first ring, its steps since a start, and that start's serial number.

    Attributes:
        pixels: Both rings, `[places + starts·depth, pixels of a frame]`.
        last: Each environment's latest `next_obs`, `[N, depth, pixels of a frame]`.
        last_pointer: Each environment's latest pointer, `[N, 3]`; an age of −1 for none.
        started: How many starts there have been.
    """

    pixels: Array
    last: Array
    last_pointer: Array
    started: Array
    shape: tuple[int, ...] = struct.field(pytree_node=False)
    places: int = struct.field(pytree_node=False)

    @classmethod
    def empty(cls, obs: jax.ShapeDtypeStruct, *, depth: int, capacity: int, num_envs: int) -> Self:
        """Room for `capacity` steps whose observations are stacks of `depth` frames."""
        # The oldest steps still need the frames that came before them.
        places = num_envs * (-(-capacity // num_envs) + depth)
        wanted = max(int(capacity * _SHARE_FOR_STARTS / depth), min(places, _FEWEST_STARTS))
        starts = 2 ** (wanted - 1).bit_length()  # Serial numbers wrap at 2³².
        before = jnp.arange(num_envs, dtype=jnp.int32) - num_envs
        return cls(
            pixels=jnp.zeros((places + starts * depth, obs.size // depth), obs.dtype),
            last=jnp.zeros((num_envs, depth, obs.size // depth), obs.dtype),
            last_pointer=jnp.stack([before, jnp.full_like(before, -1), before * 0], -1),
            started=jnp.int32(0),
            shape=obs.shape,
            places=places,
        )

    def add(self, obs: Array, next_obs: Array) -> tuple[Self, Array]:
        """Store the images of steps `[T, N, ...]`. Returns their pointers, `[T, N, 3]`."""
        num_envs, depth, size = self.last.shape
        obs, next_obs = (
            x.astype(self.last.dtype).reshape(-1, *self.last.shape) for x in (obs, next_obs)
        )
        is_start = (obs != jnp.concatenate([self.last[None], next_obs[:-1]])).any((2, 3))
        is_start = is_start.at[0].set(is_start[0] | (self.last_pointer[:, 1] < 0))
        serial = self.started + is_start.cumsum(dtype=jnp.int32).reshape(is_start.shape) - 1

        def follow(pointer: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
            (place, age, start), (starts_here, new_start) = pointer.T, step
            age = jnp.where(starts_here, 0, jnp.minimum(age + 1, depth))
            start = jnp.where(starts_here, new_start, start)
            return (jnp.stack([(place + num_envs) % self.places, age, start], -1),) * 2

        last_pointer, pointers = jax.lax.scan(follow, self.last_pointer, (is_start, serial))
        new = self.replace(last=next_obs[-1], last_pointer=last_pointer, started=serial[-1, -1] + 1)
        kept = is_start & (new.started - serial <= self._starts)
        rows = jnp.where(kept, self._start_row(serial), len(self.pixels))[..., None] + jnp.arange(
            depth
        )
        rows = jnp.concatenate([rows, pointers[..., :1]], -1).ravel()
        frames = jnp.concatenate([obs, next_obs[:, :, -1:]], 2).reshape(-1, size)
        return new.replace(pixels=self.pixels.at[rows].set(frames, mode="drop")), pointers

    def read(self, pointers: Array, *, successor: bool) -> Array:
        """The `obs` at `pointers` `[..., 3]`, or the `next_obs`."""
        num_envs, depth, _ = self.last.shape
        place, age, start = jnp.split(pointers, 3, axis=-1)
        back = depth - successor - jnp.arange(depth)
        in_start = self._start_row(start) + depth + age - back
        rows = jnp.where(back <= age, (place - back * num_envs) % self.places, in_start)
        frames = self.pixels.at[rows].get(mode="promise_in_bounds")
        return frames.reshape(pointers.shape[:-1] + self.shape)

    def intact(self, pointers: Array) -> Array:
        """False for a step whose start has been overwritten, as those of short episodes can be."""
        age, start = pointers[..., 1], pointers[..., 2]
        return (age >= self.last.shape[1]) | (self.started - start <= self._starts)

    @staticmethod
    def is_start(pointers: Array) -> Array:
        """Whether a step does not follow from the one before it."""
        return pointers[..., 1] == 0

    @property
    def _starts(self) -> int:
        return (len(self.pixels) - self.places) // self.last.shape[1]

    def _start_row(self, serial: Array) -> Array:
        return self.places + serial % self._starts * self.last.shape[1]
