import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import blocks, testing
from tests.helpers import small, start


class Counter(jaxrl.Agent):
    """Remembers how many steps its episode has had, and takes action 1 on the third."""

    num_envs: int = 2
    rollout_length: int = 7
    recurrent = True

    def init(self, spaces, key):
        return (), ()

    def initial_carry(self, spaces):
        return 0

    def distribution(self, state, carry, obs):
        return blocks.EpsilonGreedy(jnp.eye(2)[jnp.int32(carry == 2)], 0.0), carry + 1


def test_the_carry_crosses_rollouts_and_restarts_with_each_episode():
    agent, env = Counter(), testing.loop()
    state, first = jaxrl.rollout(agent, env, start(agent, env))
    _, second = jaxrl.rollout(agent, env, state)
    np.testing.assert_array_equal([first.carry, second.carry], [[0, 0], [2, 2]])
    np.testing.assert_array_equal(np.r_[first.action, second.action][:, 0], np.arange(14) % 5 == 2)
    np.testing.assert_array_equal(second.episode_length[:, 0], [3, 4, 5, 1, 2, 3, 4])


def test_a_policy_with_memory_steps_and_refuses_to_act_without_it():
    policy = jaxrl.policy(Counter(), start(Counter(), testing.loop()))
    carry, actions = policy.initial_carry(), []
    for _ in range(4):
        action, carry = policy.step(carry, 1)
        actions.append(action)
    assert actions == [0, 0, 1, 0]
    with pytest.raises(jaxrl.UsageError, match=r"policy.step"):
        policy.act(1)
    with pytest.raises(jaxrl.UsageError, match="no critic"):
        policy.value(1, carry)


def test_an_agents_own_act_gets_a_new_real_key_on_each_step():
    class Noisy(Counter):
        def act(self, state, carry, obs, key):
            return obs, carry, jax.random.normal(key, obs.shape)

    _, trajectory = jaxrl.rollout(Noisy(), testing.loop(), start(Noisy(), testing.loop()))
    assert len(np.unique(trajectory.extras)) == 14


def test_every_episode_of_every_environment_and_seed_starts_anew():
    agent = small("ppo", rollout_length=50)
    env = jaxrl.make_env("CartPole-v1", max_steps_in_episode=1)
    starts = []
    for seed in (0, 1):
        state, first = jaxrl.rollout(agent, env, start(agent, env, seed))
        starts += [first.obs, jaxrl.rollout(agent, env, state)[1].obs]
    assert len(np.unique(np.reshape(starts, (-1, 4)), axis=0)) == 2 * 4 * 100


def test_another_environment_is_refused():
    agent = small("ppo")
    with pytest.raises(jaxrl.UsageError, match=r"set up for observations Box\[4\].*Acrobot"):
        jaxrl.step(agent, jaxrl.make_env("Acrobot-v1"), start(agent, jaxrl.make_env("CartPole-v1")))
