import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxrl
from jaxrl.core import Count
from tests.helpers import env_for, every_agent, run_steps, small, start

add_and_divide = jax.jit(lambda count, amount, period: (count + amount, count % period))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**63), st.integers(0, 2**32 - 1), st.integers(1, 2**24))
def test_counts_agree_with_python_ints(value, amount, period):
    total, rest = add_and_divide(Count.of(value), np.uint32(amount), np.float32(period))
    assert (int(total), int(rest)) == (value + amount, value % period)


@every_agent
@pytest.mark.parametrize("boundary", [2**31, 2**32])
def test_counts_and_schedules_pass_32_bits(name, boundary):
    agent, env = small(name, learning_rate=0.01, anneal_learning_rate=True), env_for(name)
    state = start(agent, env, steps=2 * boundary)
    state = state.replace(clock=state.clock.replace(steps=Count.of(boundary - 48)))
    ran = 0
    for _ in range(6):
        state, metrics = jaxrl.step(agent, env, state)
        ran += (
            round(metrics["episodes"] * metrics["episode_length"]) if agent.whole_episodes else 16
        )
        assert (
            metrics["learning_rate"] == pytest.approx(0.005, rel=1e-5)
            and metrics["gradient_steps"] > 0
        )
        if "target_syncs" in metrics:
            assert metrics["target_syncs"] == (int(state.clock.steps) % 32 == 0)
    assert int(state.clock.steps) == boundary - 48 + int(ran)


@pytest.mark.parametrize(
    ("name", "settings"), [("ppo", {"epochs": 5}), ("dqn", {"updates_per_rollout": 5})]
)
def test_half_the_budget_halves_the_rate_whatever_the_gradient_steps(name, settings):
    agent = small(name, learning_rate=0.01, anneal_learning_rate=True, **settings)
    _, metrics = run_steps(agent, env_for(name), start(agent, env_for(name), steps=64), 6)
    np.testing.assert_allclose(metrics["learning_rate"], [0.01, 0.0075, 0.005, 0.0025, 0, 0], 1e-6)
