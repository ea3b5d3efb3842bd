import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

import jaxrl
from jaxrl import testing
from jaxrl.agents.bases import Batch
from jaxrl.envs import Box
from tests.helpers import (
    CONTINUOUS,
    assert_close,
    flat,
    for_agents,
    run_steps,
    same,
    small,
    start,
)

LOOP, KEY = testing.loop(CONTINUOUS), jax.random.key(0)
replay_actor_critics = for_agents(["ddpg", "td3", "sac"])


def identical_rows(agent):
    ones, never = jnp.ones(agent.batch_size), jnp.zeros(agent.batch_size, bool)
    noise = jax.tree.map(lambda leaf: leaf[0], agent.learning_noise(LOOP.spaces, KEY))
    obs = ones.astype(int)
    return Batch(obs, 0.5 * ones[:, None], ones, obs, never, never, 0.9 * ones, ones, noise)


def linear_critic(state_value, slope):
    return {"q": {"kernel": jnp.float32([[0, state_value, slope]]), "bias": jnp.zeros(1)}}


def test_td3_smooths_each_row_with_its_own_clipped_noise():
    agent = small("td3", batch_size=4000, buffer_size=4000)
    state = start(agent, LOOP)
    noise = agent.target_action(state, identical_rows(agent)) - agent.mu(
        state.params, state, jnp.ones(1, int)
    )
    assert np.abs(noise).max() == pytest.approx(0.5) and len(np.unique(noise)) > 3900
    assert scipy.stats.kstest(noise[:, 0], scipy.stats.norm(0, 0.2).cdf).pvalue > 0.01


def test_td3_losses_on_paper():
    agent = small("td3", hidden=(), target_noise=0)
    state, batch = start(agent, LOOP), identical_rows(agent)

    def params(action, *critics):
        return {
            "actor": {"action": {"kernel": jnp.arctanh(jnp.float32([[0, action]]))}},
            "critic": [linear_critic(*critic) for critic in critics],
        }

    online, target = params(0.6, (1, 2), (4, -2)), params(-0.5, (3, 2), (1, -4))
    state = state.replace(params=online, learner=state.learner.replace(target_params=target))
    loss, info = agent.loss(online, state, batch)
    assert loss == pytest.approx(0.5 * (0.8**2 + 0.2**2))  # 1 + 0.9·min(2, 3), against Q = 2 and 3
    np.testing.assert_allclose(info["td_error"], 0.3, rtol=1e-5)
    value, grads = jax.value_and_grad(lambda p: agent.actor_loss(p, state, batch)[0])(online)
    assert value == pytest.approx(-2.2) and not flat(grads["critic"]).any()
    np.testing.assert_allclose(flat(grads["actor"]), [0, -2 * (1 - 0.6**2)], rtol=1e-5)


def test_td3_moves_its_actor_and_targets_on_every_third_step():
    agent = small("td3", actor_delay=3, tau=0.25)
    state, moved = start(agent, LOOP), []
    for _ in range(6):
        before, state = state, jaxrl.step(agent, LOOP, state)[0]
        moved.append(not same(state.params["actor"], before.params["actor"]))
        old, tau = flat(before.learner.target_params), 0.25 * moved[-1]
        assert_close(
            flat(state.learner.target_params), old + tau * (flat(state.params) - old), 1e-6
        )
        assert not same(state.params["critic"], before.params["critic"])
    assert moved == [False, False, True] * 2


def test_sac_learns_the_soft_value():
    """With nothing to gain, the policy is as flat as it can be, and Q = (1 + γ·α·H)/(1 − γ)."""
    settings = {"temperature": 1, "learn_temperature": False, "normalize_rewards": False}
    agent = small(
        "sac", gamma=0.5, hidden=(), learning_rate=0.02, tau=0.2, batch_size=64, **settings
    )
    run = jaxrl.train(agent, LOOP, steps=40_000, eval_episodes=0)
    assert run.metrics["entropy"][0, -1] == pytest.approx(np.log(2), abs=0.02)
    assert run.policy().value(1) == pytest.approx(2 + np.log(2), abs=0.03)


def test_sac_meets_its_target_entropy():
    agent = small("sac", hidden=(32,), learning_rate=0.01, batch_size=64, target_entropy=-0.5)
    run = jaxrl.train(agent, testing.best_action(CONTINUOUS, 0.2), steps=40_000, eval_episodes=0)
    assert run.metrics["entropy"][0, -10:].mean() == pytest.approx(-0.5, abs=0.05)


def test_parameter_noise_holds_for_an_episode_and_adapts_to_its_goal():
    agent = small(
        "ddpg", noise="parameter", learning_rate=0, rollout_length=5, noise_std=0.05, warmup_steps=0
    )
    state, metrics = run_steps(agent, LOOP, start(agent, LOOP), 600)
    assert np.median(metrics["noise_distance"][300:]) == pytest.approx(0.05, rel=0.2)
    state, first = jaxrl.rollout(agent, LOOP, state)
    actions = np.r_[first.action, jaxrl.rollout(agent, LOOP, state)[1].action].reshape(2, 5, 4)
    assert np.ptp(actions, axis=1).max() < 1e-6 and len(np.unique(actions[:, 0])) == 8


@replay_actor_critics
def test_the_warm_up_acts_uniformly_and_learns_nothing(name):
    agent, env = small(name, warmup_steps=1000), jaxrl.make_env("Pendulum-v1")
    state, actions = start(agent, env), []
    first = state.params
    for _ in range(50):
        state, trajectory = jaxrl.rollout(agent, env, state)
        state, _ = jaxrl.update(agent, state, trajectory)
        actions.append(trajectory.action)
    assert scipy.stats.kstest(np.ravel(actions), scipy.stats.uniform(-1, 2).cdf).pvalue > 0.01
    assert same(state.params, first)


@replay_actor_critics
@pytest.mark.parametrize("high", [None, np.float32([1, np.inf])], ids=str)
def test_unbounded_actions_are_refused(name, high):
    env = testing.loop(Box((2,), low=np.float32([0, 0]), high=high))
    with pytest.raises(jaxrl.UsageError, match=r"unbounded .* Box\[2\]; .*: A2C, A3C, CACLA, PPO"):
        start(small(name), env)
