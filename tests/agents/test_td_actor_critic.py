import jax
import numpy as np
import pytest

import jaxrl
from jaxrl import testing
from jaxrl.envs import exact
from tests.helpers import (
    CONTINUOUS,
    PLAIN,
    assert_close,
    configured,
    flat,
    random_mdp,
    small,
    start,
    table,
)


def test_traces_across_rollouts_add_up_to_the_lambda_return():
    """With the parameters held still, the backward view is the forward view."""
    mdp, common = random_mdp(terminal=[4], time_limit=4), {"learning_rate": 1, "num_envs": 3}
    forward = configured("a2c", PLAIN, **common, gae_lambda=0.7, rollout_length=12)
    backward = configured("td-actor-critic", PLAIN, **common, traces=True, trace_lambda=0.7)
    first, trajectory = jaxrl.rollout(forward, mdp, start(forward, mdp))
    assert trajectory.terminated.any() and (trajectory.truncated & ~trajectory.terminated).any()
    state, total = start(backward, mdp), 0
    for time in range(12):
        step = jax.tree.map(lambda leaf, time=time: leaf[time : time + 1], trajectory)
        state, _ = jaxrl.update(backward, state.replace(params=first.params), step)
        total += flat(state.params) - flat(first.params)
    expected = flat(jaxrl.update(forward, first, trajectory)[0].params) - flat(first.params)
    assert_close(total / 12, expected, 1e-5)


def test_the_average_reward_ignores_time_limits_and_finds_the_best_policy():
    agent = small("td-actor-critic", hidden=(), learning_rate=0.02, average_reward=True)
    for env in testing.loop(), testing.two_states():
        run = jaxrl.train(agent, env, steps=40_000, eval_episodes=0)
        assert run.metrics["average_reward"][0, -1] == pytest.approx(1, abs=0.01)
    mdp = random_mdp(time_limit=7)
    run = jaxrl.train(agent, mdp, steps=200_000, eval_episodes=0)
    best = max(exact.average_reward(mdp, np.eye(3)[list(a)]) for a in np.ndindex((3,) * 5))
    found = exact.average_reward(mdp, jax.nn.softmax(table(run.state().params["actor"])))
    assert found == pytest.approx(best, abs=0.02)
    assert run.metrics["average_reward"][0, -10:].mean() == pytest.approx(found, abs=0.03)


@pytest.mark.parametrize("form", ["regression", "gradient"])
def test_cacla_moves_only_towards_actions_that_did_better(form):
    settings = {"learning_rate": 1, "num_envs": 16, "initial_std": 0.5, "form": form}
    agent, env = configured("cacla", PLAIN, **settings), testing.best_action(CONTINUOUS, 0.2)
    state = start(agent, env)
    state = state.replace(params=jax.tree.map(lambda leaf: 0 * leaf - 0.1, state.params))
    state, trajectory = jaxrl.rollout(agent, env, state)
    delta, shift = trajectory.reward[0] + 0.1, trajectory.action[0, :, 0] + 0.1
    assert (delta > 0).any() and (delta < 0).any()
    assert (abs(trajectory.action[0, delta > 0]) < 1).all()
    step = (delta > 0) * shift * (1 if form == "regression" else delta / 0.5**2)
    after, _ = jaxrl.update(agent, state, trajectory)
    np.testing.assert_allclose(table(after.params["actor"])[:, 0], [-0.1, step.mean() - 0.1], 1e-5)
