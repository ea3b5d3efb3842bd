import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

from jaxrl.blocks import Cursor, Replay, Transition
from tests.helpers import same

NUMBER, INDEX = jax.ShapeDtypeStruct((), jnp.float32), jax.ShapeDtypeStruct((), jnp.int32)


def history(length, num_envs, seed=0):
    """Steps whose observation is 100·time + environment."""
    rng = np.random.default_rng(seed)
    obs = np.float32(100 * np.arange(length)[:, None] + np.arange(num_envs))
    terminated, truncated = rng.random((2, length, num_envs)) < 0.1
    reward = np.float32(rng.normal(size=obs.shape))
    return Transition(obs, np.int32(obs), reward, obs + 100, terminated, truncated)


def filled(steps, capacity, chunk):
    length, num_envs = steps.reward.shape
    replay, cursor = (
        Replay.empty(NUMBER, INDEX, capacity=capacity, num_envs=num_envs),
        Cursor.start(),
    )
    for first in range(0, length, chunk):
        part = jax.tree.map(lambda x, first=first: x[first : first + chunk], steps)
        replay, cursor = jax.jit(Replay.add)(replay, cursor, part)
    return replay, cursor


def test_only_stored_rows_are_drawn_and_all_equally():
    steps = history(4, 2)
    replay, cursor = filled(steps, capacity=100, chunk=4)
    drawn = replay.read(cursor.draw(jax.random.key(0), (100, 32))).obs
    values, counts = np.unique(drawn, return_counts=True)
    np.testing.assert_array_equal(values, np.sort(steps.obs.ravel()))
    assert scipy.stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("n", [1, 3, 5])
@pytest.mark.parametrize(("capacity", "chunk"), [(300, 1), (30, 2), (31, 4)])
def test_windows_agree_with_a_walk_along_the_history(n, capacity, chunk):
    steps = history(40, 3)
    replay, cursor = filled(steps, capacity, chunk)
    windows, discounts = jax.device_get(
        replay.read_n_step(cursor, jnp.arange(cursor.size), n=n, gamma=0.5)
    )
    np.testing.assert_array_equal(np.sort(windows.obs), steps.obs.ravel()[-capacity:])
    for slot, obs in enumerate(windows.obs):
        first, env = divmod(int(obs), 100)
        ended = steps.terminated[:, env] | steps.truncated[:, env]
        last = next(t for t in range(first, 40) if ended[t] or t in (39, first + n - 1))
        reward = sum(0.5 ** (t - first) * steps.reward[t, env] for t in range(first, last + 1))
        assert windows.reward[slot] == pytest.approx(reward, abs=1e-5)
        assert windows.action[slot] == obs
        assert windows.next_obs[slot] == steps.next_obs[last, env]
        assert windows.terminated[slot] == steps.terminated[last, env]
        assert discounts[slot] == 0.5 ** (last - first + 1)


@pytest.mark.parametrize(
    ("obs", "next_obs", "expected"),
    [
        ([0, 1, 7, 8], [1, 2, 8, 9], [2, 1, 2, 1]),
        ([0] * 4, [0] * 4, [3, 3, 2, 1]),
        ([0, 1, 2, 3], [1.0000001, 2.0000002, 3, 4], [3, 3, 2, 1]),
    ],
    ids=["a jump in the steps", "the write head", "no mere rounding"],
)
def test_windows_stop_at(obs, next_obs, expected):
    never, ones = np.zeros((4, 1), bool), np.ones((4, 1), np.int32)
    steps = Transition(np.c_[obs], ones, ones, np.c_[next_obs], never, never)
    replay, cursor = filled(steps, capacity=4, chunk=2)
    windows, _ = replay.read_n_step(cursor, jnp.arange(4), n=3, gamma=1.0)
    np.testing.assert_array_equal(windows.reward, expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.bool_, np.float16, np.int32, np.float32])
def test_observations_keep_their_dtype_and_size(dtype):
    obs = np.random.default_rng(0).integers(-2, 3, (2, 3, 10, 10)).astype(dtype)
    steps = history(2, 3).replace(obs=obs, next_obs=obs[::-1])
    spec = jax.ShapeDtypeStruct((10, 10), dtype)
    replay, _ = Replay.empty(spec, INDEX, capacity=6, num_envs=3).add(Cursor.start(), steps)
    back = replay.read(jnp.arange(6).reshape(2, 3))
    assert same(back, steps) and back.obs.dtype == dtype
    assert sum(rows.nbytes for rows in replay.rows.values()) == 2 * obs.nbytes + 6 * 16
