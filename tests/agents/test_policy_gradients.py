"""Each agent's real update, given an exact critic, against the exact policy gradient."""

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.envs import exact
from tests.helpers import PLAIN, configured, random_mdp, start, table, with_table

GAMMA, BATCHES = 0.8, 400
LOGITS = np.float32(np.random.default_rng(1).normal(size=(5, 3)))
PROBS = jax.nn.softmax(LOGITS)


def errors(name, mdp, right, **settings):
    """How far the mean step is from `right`: at worst in standard errors, and relatively."""
    agent = configured(name, PLAIN, gamma=GAMMA, learning_rate=1, **settings)
    solve = exact.action_values if name == "q-actor-critic" else exact.values

    def sampled(seed):
        state = start(agent, mdp, seed)
        critic = with_table(state.params["critic"], solve(mdp, PROBS, GAMMA))
        params = {"actor": with_table(state.params["actor"], LOGITS), "critic": critic}
        return table(jaxrl.step(agent, mdp, state.replace(params=params))[0].params["actor"])

    steps = np.float64(jax.jit(jax.vmap(sampled))(np.arange(BATCHES))) - LOGITS
    error, standard_error = steps.mean(0) - right, steps.std(0, ddof=1) / np.sqrt(BATCHES) + 1e-6
    return np.abs(error / standard_error).max(), np.linalg.norm(error) / np.linalg.norm(right)


@pytest.mark.parametrize("baseline", [False, True])
@pytest.mark.parametrize("discount_steps", [True, False])
def test_reinforce_is_the_start_state_gradient_only_with_the_discount(baseline, discount_steps):
    mdp = random_mdp(terminal=[4]).replace(episode_bound=128)
    right = exact.policy_gradient(mdp, jax.nn.softmax, LOGITS, GAMMA)
    settings = {"baseline": baseline, "discount_steps": discount_steps}
    worst, relative = errors("reinforce", mdp, right, num_envs=256, rollout_length=1, **settings)
    assert (worst < 4 and relative < 0.03) if discount_steps else worst > 10


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("q-actor-critic", {"subtract_value": False}),
        ("q-actor-critic", {"subtract_value": True}),
        ("td-actor-critic", {}),
        ("td-actor-critic", {"traces": True}),
        ("a2c", {"n_step": 3, "gae_lambda": 1}),
        ("a2c", {"gae_lambda": 0.7}),
        ("ppo", {"epochs": 1, "minibatches": 1}),
    ],
    ids=str,
)
def test_actor_critics_sample_the_exact_gradient(name, settings):
    """Starting from the stationary d, discounted visits are d/(1 − γ), and every step is from d."""
    stationary = exact.stationary_distribution(random_mdp(), PROBS)
    mdp = random_mdp(start=stationary, time_limit=5)
    right = (1 - GAMMA) * exact.policy_gradient(mdp, jax.nn.softmax, LOGITS, GAMMA)
    worst, relative = errors(name, mdp, right, num_envs=128, rollout_length=8, **settings)
    assert worst < 4 and relative < 0.03


def test_reinforce_finds_the_stochastic_policy_of_the_short_corridor():
    agent = jaxrl.Reinforce(hidden=(), gamma=1, learning_rate=0.01, num_envs=16)
    run = jaxrl.train(agent, jaxrl.make_env("ShortCorridor-finite"), steps=1e6, eval_episodes=0)
    policy, _ = agent.distribution(run.state(), None, np.ones((1, 1)))
    assert policy.probs()[0, 1] == pytest.approx(2 - np.sqrt(2), abs=0.02)
