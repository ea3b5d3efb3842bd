import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxrl import blocks

NEVER = jnp.zeros(3, bool)
SECOND = jnp.array([False, True, False])
ONES, TWOS = jnp.ones(3), jnp.full(3, 2.0)


@pytest.mark.parametrize(
    ("terminated", "truncated", "expected"),
    [
        (NEVER, SECOND, [1.52, 0.8, 0.8]),
        (SECOND, NEVER, [-0.1, -1, 0.8]),
        (SECOND, SECOND, [-0.1, -1, 0.8]),
    ],
)
def test_gae_at_episode_ends(terminated, truncated, expected):
    flags = {"terminated": terminated, "truncated": truncated}
    advantage = blocks.gae(ONES, value=TWOS, next_value=TWOS, gamma=0.9, lambda_=1.0, **flags)
    np.testing.assert_allclose(advantage, expected, atol=1e-6)


@pytest.mark.parametrize(("lambda_", "expected"), [(0.5, [2, 3, 4]), (0.0, [1, 2, 4])])
def test_q_lambda(lambda_, expected):
    next_q, flags = (
        jnp.array([[1.0, 0], [-3, 2], [4, 4]]),
        {"terminated": NEVER, "truncated": NEVER},
    )
    np.testing.assert_allclose(
        blocks.q_lambda(0 * ONES, next_q, gamma=1.0, lambda_=lambda_, **flags), expected
    )


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**31), st.floats(0, 1), st.floats(0, 1))
def test_gae_is_the_discounted_sum_of_td_errors(seed, gamma, lambda_):
    rng = np.random.default_rng(seed)
    reward, value, next_value = rng.normal(size=(3, 9)).astype(np.float32)
    terminated, truncated = rng.random((2, 9)) < 0.2
    ended = terminated | truncated
    next_value[:-1] = np.where(ended[:-1], next_value[:-1], value[1:])
    delta = reward + gamma * next_value * ~terminated - value
    expected = []
    for first in range(9):
        last = next((t for t in range(first, 9) if ended[t]), 8)
        expected.append(
            sum((gamma * lambda_) ** k * d for k, d in enumerate(delta[first : last + 1]))
        )
    advantage = jax.jit(blocks.gae)(
        reward,
        value=value,
        next_value=next_value,
        terminated=terminated,
        truncated=truncated,
        gamma=gamma,
        lambda_=lambda_,
    )
    np.testing.assert_allclose(advantage, expected, atol=1e-4)


def test_gradients_stop_at_values_and_reach_gamma():
    def total(value, gamma):
        flags = {"terminated": NEVER, "truncated": NEVER}
        return blocks.gae(ONES, value=value, next_value=value, gamma=gamma, lambda_=1.0, **flags)[0]

    to_value, to_gamma = jax.grad(total, (0, 1))(TWOS, 0.5)
    assert not to_value.any()
    assert to_gamma == pytest.approx(1 + 2 * 0.5 + 3 * 2 * 0.5**2)  # of 1 + γ + γ² + 2γ³


def test_td_target_ignores_the_value_after_termination():
    target = blocks.td_target(ONES, jnp.array([2, jnp.nan, 4]), terminated=SECOND, gamma=0.5)
    np.testing.assert_array_equal(target, [2, 1, 3])


def test_n_step_reward_stops_after_the_marked_step():
    reward = jnp.array([[1.0, 2, 4]] * 3).T
    stop = jnp.array([[True, False, False], [False, True, True], [False, False, False]]).T
    total, discount, last = blocks.n_step_reward(reward, stop=stop, gamma=0.5)
    np.testing.assert_array_equal(
        [total, discount, last], [[1, 2, 3], [0.5, 0.25, 0.125], [0, 1, 2]]
    )


def test_running_return_restarts_with_each_episode():
    totals, after = blocks.running_return(ONES, ended=SECOND, before=jnp.float32(4), gamma=0.5)
    np.testing.assert_array_equal([*totals, after], [3, 2.5, 1, 1])


def test_monte_carlo_returns_stop_at_the_end_of_an_episode():
    returns = blocks.monte_carlo_return(jnp.array([1, 2, 4]), ended=SECOND, gamma=0.5, after=10)
    np.testing.assert_allclose(returns, [2, 2, 9])


@pytest.mark.parametrize("n", [1, 2, 5, 30, 40])
def test_n_step_returns_agree_with_their_definition(n):
    rng = np.random.default_rng(n)
    (reward, value), (terminated, truncated) = rng.normal(size=(2, 30)), rng.random((2, 30)) < 0.1
    expected = []
    for first in range(30):
        stops = np.flatnonzero(terminated[first:] | truncated[first:])
        last = min(first + n - 1, 29, *(first + stops))
        rewards = [*reward[first : last + 1], value[last] * ~terminated[last]]
        expected.append(np.polyval(rewards[::-1], 0.9))
    returns = blocks.n_step_return(
        reward, value, terminated=terminated, truncated=truncated, gamma=0.9, n=n
    )
    np.testing.assert_allclose(returns, expected, atol=1e-5)
