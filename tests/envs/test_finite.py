import jax
import numpy as np
import pytest
import scipy.optimize
import scipy.special

import jaxrl
from jaxrl.envs import FiniteMDP, exact
from tests.helpers import random_mdp, small, start

LOGITS = np.random.default_rng(1).normal(size=(5, 3))
PROBS = scipy.special.softmax(LOGITS, axis=1)


def test_the_random_walk():
    mdp = jaxrl.make_env("RandomWalk-finite", states=19)
    values = exact.values(mdp, np.full((21, 2), 0.5), gamma=1)
    np.testing.assert_allclose(values, [*np.arange(20) / 20, 0], atol=1e-12)


def test_cliff_walking():
    q = exact.optimal_action_values(jaxrl.make_env("CliffWalking-finite"), gamma=1)
    assert q[36].tolist() == [-13, -113, -14, -14]


def test_the_short_corridor_needs_a_stochastic_policy():
    mdp = jaxrl.make_env("ShortCorridor-finite")

    def cost(right):
        return -exact.start_value(mdp, [[1 - right, right]] * 4, gamma=1)

    best = scipy.optimize.minimize_scalar(cost, bounds=(0.01, 0.99))
    np.testing.assert_allclose([best.x, best.fun], [2 - np.sqrt(2), 6 + 4 * np.sqrt(2)], rtol=1e-4)
    with pytest.raises(jaxrl.UsageError, match="gamma must be below 1"):
        cost(1)


def test_value_iteration_agrees_with_the_best_of_all_policies():
    mdp = random_mdp(terminal=[4])
    each = [exact.action_values(mdp, np.eye(3)[list(a)], 0.9) for a in np.ndindex((3,) * 5)]
    np.testing.assert_allclose(exact.optimal_action_values(mdp, 0.9), np.max(each, 0), atol=1e-10)


def test_the_average_value_is_the_average_reward_over_one_less_gamma():
    mdp = random_mdp()
    assert exact.average_value(mdp, PROBS, 0.9) == pytest.approx(
        10 * exact.average_reward(mdp, PROBS)
    )


@pytest.mark.parametrize("terminal", [[], [4]], ids=str)
@pytest.mark.parametrize("objective", ["start", "average"])
def test_the_policy_gradient_agrees_with_finite_differences(terminal, objective):
    mdp, value = random_mdp(terminal), getattr(exact, f"{objective}_value")
    expected = scipy.optimize.approx_fprime(
        LOGITS.ravel(), lambda x: value(mdp, scipy.special.softmax(x.reshape(5, 3), axis=1), 0.9)
    )
    gradient = exact.policy_gradient(mdp, jax.nn.softmax, np.float32(LOGITS), 0.9, objective)
    np.testing.assert_allclose(gradient.ravel(), expected, atol=1e-5)


def test_the_environment_behaves_as_the_solver_says():
    mdp, uniform = random_mdp(terminal=[4], start=[0.5, 0, 0.5, 0, 0]), np.full((5, 3), 1 / 3)
    agent = small("td-q", num_envs=100, rollout_length=2000)
    _, steps = jaxrl.rollout(agent, mdp, start(agent, mdp))
    visits = np.bincount(steps.obs.ravel(), minlength=5) / steps.steps
    np.testing.assert_allclose(visits, exact.stationary_distribution(mdp, uniform), atol=0.005)
    mean_return = steps.episode_return[steps.ended].mean()
    assert mean_return == pytest.approx(exact.start_value(mdp, uniform, 1), abs=0.05)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transitions": np.ones((2, 1, 3))}, r"shape \[S, A, S\], got \[2, 1, 3\]"),
        ({"transitions": [[[1, 0]], [[0.5, 0.4]]]}, r"transitions\[1, 0\] must be probabilities"),
        ({"rewards": [1, 2]}, r"rewards must have shape \[2, 1\]"),
        ({"rewards": [[1], [np.nan]]}, "rewards must be finite"),
        ({"start": 2}, "start must name states from 0 to 1"),
        ({"start": [1, 1]}, "start must be probabilities"),
        ({"terminal": [0]}, "cannot start in a terminal state"),
        ({"features": [[1]]}, r"features must have shape \[2, 1\]"),
        ({"time_limit": 0}, "time_limit must be"),
    ],
)
def test_bad_arrays_are_refused(changes, message):
    with pytest.raises(jaxrl.UsageError, match=message):
        FiniteMDP.of(**{"transitions": [[[0, 1]], [[1, 0]]], "rewards": [[1], [2]]} | changes)
