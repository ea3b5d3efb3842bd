import jax
import numpy as np
import pytest
import scipy.special

import jaxrl
from jaxrl import testing
from tests.helpers import assert_close, run_steps, small, start


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_the_ratio_is_one_while_nothing_is_learned(env):
    agent, env = small("ppo", learning_rate=0, clip=1e-5), jaxrl.make_env(env)
    state = start(agent, env)
    state = state.replace(params=jax.tree.map(lambda x: 5 * x, state.params))
    after, metrics = run_steps(agent, env, state, 4)
    assert agent.normalize_observations and after.normalizers.obs.count == 64
    assert not metrics["clip_fraction"].any()


def test_the_loss_on_paper():
    agent = small("ppo", hidden=(), value_coef=0.3, entropy_coef=0.1, normalize_rewards=False)
    env = testing.two_states()
    state, trajectory = jaxrl.rollout(agent, env, start(agent, env))
    batch = agent.batch(state, trajectory)
    logits, values = np.float32([[0.5, -0.5], [-0.1, 0.2]]), np.float32([1, 2])
    params = {
        "actor": {"logits": {"kernel": logits.T}},
        "critic": {"value": {"kernel": values[None]}},
    }
    log_probs = scipy.special.log_softmax(logits, axis=1)[batch.obs]
    ratio = np.exp(log_probs[np.arange(16), batch.action] - batch.log_prob)
    advantage = (batch.advantage - batch.advantage.mean()) / batch.advantage.std()
    expected = (
        -np.minimum(ratio * advantage, np.clip(ratio, 0.8, 1.2) * advantage).mean()
        + 0.3 * 0.5 * np.square(values[batch.obs] - batch.target).mean()
        + 0.1 * (np.exp(log_probs) * log_probs).sum(1).mean()
    )
    assert agent.loss(params, state, batch)[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("env", "coef"), [("CartPole-v1", 0.01), ("Pendulum-v1", 0)])
def test_only_discrete_actions_get_an_entropy_bonus_by_default(env, coef):
    agent, env = small("ppo"), jaxrl.make_env(env)
    state, trajectory = jaxrl.rollout(agent, env, start(agent, env))
    loss, terms = agent.actor_loss(state.params, state, agent.batch(state, trajectory))
    assert loss == pytest.approx(terms["policy_loss"] - coef * terms["entropy"])


def test_a_trajectory_without_log_probabilities_counts_as_on_policy():
    agent, env = small("ppo"), jaxrl.make_env("CartPole-v1")
    state, trajectory = jaxrl.rollout(agent, env, start(agent, env))
    assert_close(
        agent.batch(state, trajectory.replace(extras=None)), agent.batch(state, trajectory), 1e-6
    )
