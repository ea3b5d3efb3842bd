import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl.blocks import Cursor, Replay, Transition, frames
from tests.helpers import same

INDEX = jax.ShapeDtypeStruct((), jnp.int32)


def history(length, num_envs, depth, end_chance):
    """Stacks that shift by a frame and, after an end or a jump, start as anything at all."""
    rng = np.random.default_rng(0)

    def pixels(*shape):
        return rng.integers(256, size=(*shape, 2, 3), dtype=np.uint8)

    obs, steps = pixels(num_envs, depth), []
    for time in range(length):
        next_obs = np.concatenate([obs[:, 1:], pixels(num_envs, 1)], 1)
        terminated, truncated, jumps = rng.random((3, num_envs)) < end_chance
        number = np.int32(time * num_envs + np.arange(num_envs))
        seen = (
            {"image": image, "time": np.float32(number + lag * num_envs)}
            for lag, image in enumerate((obs, next_obs))
        )
        steps.append(
            Transition(next(seen), number, np.float32(number), next(seen), terminated, truncated)
        )
        obs = np.where(
            (terminated | truncated | jumps)[:, None, None, None], pixels(num_envs, depth), next_obs
        )
    return jax.tree.map(lambda *leaves: np.stack(leaves), *steps)


def windows(steps, depth, capacity, chunk, n):
    spec = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[2:], x.dtype), steps.obs)
    replay = Replay.empty(
        spec, INDEX, capacity=capacity, num_envs=3, depths={"image": depth, "time": 0}
    )
    parts = jax.tree.map(lambda x: x.reshape(-1, chunk, *x.shape[1:]), steps)

    @jax.jit
    def fill_and_read(replay):
        (replay, cursor), _ = jax.lax.scan(
            lambda now, part: (now[0].add(now[1], part), None), (replay, Cursor.start()), parts
        )
        slots = jnp.arange(min(capacity, steps.reward.size))
        return replay.read_n_step(cursor, slots, n=n, gamma=0.5), replay.intact(slots)

    return jax.device_get(fill_and_read(replay))


@pytest.mark.parametrize(
    ("depth", "capacity", "chunk", "n"), [(4, 300, 1, 1), (4, 31, 4, 3), (1, 30, 2, 3)]
)
def test_frames_stored_once_read_as_frames_stored_twice(depth, capacity, chunk, n):
    steps = history(80, 3, depth, end_chance=0.05)
    (once, intact), (twice, _) = (windows(steps, d, capacity, chunk, n) for d in (depth, 0))
    assert same(once, twice) and intact.all()


def test_a_step_whose_start_is_overwritten_says_so(monkeypatch):
    monkeypatch.setattr(frames, "_FEWEST_STARTS", 8)
    steps = history(80, 3, 2, end_chance=0.15)
    (once, intact), (twice, _) = (windows(steps, d, 90, 8, 2) for d in (2, 0))
    assert 0.3 < intact.mean() < 0.8
    assert same(*jax.tree.map(lambda leaf: leaf[intact], (once, twice)))
