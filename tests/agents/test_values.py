"""Agents must learn the exact values of the probe environments."""

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl import testing
from tests.gymnax_envs import Timer
from tests.helpers import CONTINUOUS, configured, every_agent, space_for

PROBE = {
    "gamma": 0.9,
    "learning_rate": 0.03,
    "anneal_learning_rate": True,
    "hidden": (),
    "num_envs": 4,
    "rollout_length": 8,
    "epochs": 4,
    "minibatches": 1,
    "gae_lambda": 0.9,
    "buffer_size": 150,  # It wraps many times, and in the middle of a rollout.
    "batch_size": 32,
    "warmup_steps": 32,
    "updates_per_rollout": 4,
    "target_period": 64,
    "tau": 0.2,
    "epsilon_end": 0.5,
}
FORMS = [(name, {}) for name in jaxrl.AGENTS] + [
    ("ppo", {"normalize_rewards": False, "value_clip": 0.2}),
    ("dqn", {"n_step": 3, "target": "soft", "double": False}),
    ("dqn", {"prioritized": True, "n_step": 3, "normalize_rewards": True}),
    ("dqn", {"target": "none", "dueling": True, "huber_delta": 1.0}),
    ("dqn", {"quantiles": 4}),
]


def learned(agent, env, steps=40_000):
    return jaxrl.train(agent, env, steps=steps, eval_episodes=0).policy()


@pytest.mark.parametrize(("name", "settings"), FORMS, ids=str)
def test_time_limits_do_not_change_values(name, settings):
    agent = configured(name, PROBE, **settings)
    assert learned(agent, testing.loop(space_for(name))).value(1) == pytest.approx(10, abs=0.05)
    policy = learned(agent, testing.two_states(space_for(name)))
    np.testing.assert_allclose([policy.value(0), policy.value(1)], [9, 10], atol=0.05)


@every_agent
def test_termination_ends_the_return(name):
    policy = learned(configured(name, PROBE, gamma=0.5), testing.short_or_long(space_for(name)))
    # One step in 50.5 ends an episode: V = 1 + γ·(1 − 1/50.5)·V, not the 2 of an endless one.
    assert policy.value(np.ones(1)) == pytest.approx(1 / (1 - 0.5 * (1 - 1 / 50.5)), abs=0.02)


@every_agent
@pytest.mark.parametrize("changes", [{}, {"scale": 1000}, {"offset": 1000}, {"pay": 1000}], ids=str)
def test_normalisation_makes_units_irrelevant(name, changes):
    agent = configured(name, PROBE, normalize_observations=True, normalize_rewards=True)
    env = jaxrl.make_env(Timer(), changes)
    policy = learned(agent, env)
    values = [policy.value(Timer().observe_time(time, env.params)) for time in (0, 1)]
    np.testing.assert_allclose(np.divide(values, env.params.pay), [9, 10], atol=0.05)


@pytest.mark.parametrize("name", [n for n, cls in jaxrl.AGENTS.items() if cls.fits(CONTINUOUS)])
@pytest.mark.parametrize(
    ("low", "high", "best"), [([2], [6], [3]), ([10], [14], [11]), ([2, -9], [6, -1], [5, -8])]
)
def test_actions_are_in_the_environments_units_and_bounds(name, low, high, best):
    env = testing.best_action(
        low=low, high=high, best=best
    )  # An action out of bounds fails the run.
    policy = learned(configured(name, PROBE, learning_rate=0.01), env)
    action = policy.act(np.ones(1))
    np.testing.assert_allclose(action, best, atol=0.2)
    score = jaxrl.evaluate(policy, env, jax.random.key(0), 1)
    np.testing.assert_allclose(score, -np.square(action - np.array(best)).sum(), atol=1e-5)
