import pickle
import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl import testing
from tests.gymnax_envs import Timer
from tests.helpers import env_for, every_agent, small, space_for, start

KEY = jax.random.key(1)


def untrained(name, env):
    return jaxrl.policy(small(name), start(small(name), env))


@every_agent
def test_evaluation_does_not_favour_short_episodes(name):
    env = testing.short_or_long(space_for(name))
    returns = jaxrl.evaluate(untrained(name, env), env, KEY, episodes=10_000)
    assert set(returns.tolist()) == {1, 100}
    assert returns.mean() == pytest.approx(50.5, abs=2)


def test_evaluation_cuts_an_endless_episode():
    env = testing.loop(time_limit=2**31 - 1)
    assert jaxrl.evaluate(untrained("ppo", env), env, KEY, 2, max_steps=70).tolist() == [70, 70]


@pytest.mark.parametrize(("time", "expected"), [(2, np.nan), (6, 4)])
def test_an_infinite_observation_spoils_an_episode_unless_it_is_over(time, expected):
    env = jaxrl.make_env(Timer(), bad_time=time, bad_obs=np.inf)
    np.testing.assert_array_equal(jaxrl.evaluate(untrained("ppo", env), env, KEY, 2), expected)


@every_agent
def test_act_is_greedy_without_a_key_and_samples_with_one(name):
    env = env_for(name)
    policy, obs = untrained(name, env), np.full(env.spaces.observation.shape, 0.1)
    assert policy.act(obs).shape == env.spaces.action.spec.shape and policy.value(obs).shape == ()
    assert policy.act(obs.tolist()) == jax.jit(jaxrl.Policy.act)(policy, obs)
    assert len(np.unique(jax.vmap(policy.act, (None, 0))(obs, jax.random.split(KEY, 30)))) > 1
    with pytest.raises(jaxrl.UsageError, match="one observation"):
        policy.act(obs[None])


def test_a_policy_carries_its_normaliser_into_a_new_process():
    agent = small("ppo", learning_rate=0.01)
    policy = jaxrl.train(agent, jaxrl.make_env(Timer(), offset=1000), steps=500).policy()
    obs = np.random.default_rng(0).normal(1000, 1, (50, 2))
    script = (
        "import jax, pickle, sys; policy, obs = pickle.load(sys.stdin.buffer);"
        "print(jax.vmap(policy.act)(obs).tolist())"
    )
    shown = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps((policy, obs))
    )
    actions = jax.vmap(policy.act)(obs).tolist()
    assert shown.decode().strip() == str(actions) and set(actions) == {0, 1}
