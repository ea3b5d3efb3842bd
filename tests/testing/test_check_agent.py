"""`check_agent` must name the fault of each deliberately broken agent."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import testing


def seeing(change):
    class Broken(jaxrl.TDQ):
        def update(self, state, trajectory, key):
            return super().update(state, change(trajectory), key)

    return Broken


def after_update(change):
    class Broken(jaxrl.TDQ):
        def update(self, state, trajectory, key):
            return change(self, *super().update(state, trajectory, jax.random.clone(key)), key)

    return Broken


class ForgetsTheScale(jaxrl.TDQ):
    def update(self, state, trajectory, key):
        raw = trajectory.replace(reward=trajectory.reward * self.reward_scale(state))
        return super().update(state, raw, key)


class DiscountsTwice(jaxrl.TDQ):
    def batch(self, state, trajectory, key):
        return jaxrl.TDQ.batch(self.replace(gamma=self.gamma**2), state, trajectory, key)


class Descends(jaxrl.A2C):
    def policy_terms(self, policy, state, batch):
        return super().policy_terms(policy, state, batch.replace(advantage=-batch.advantage))


class FixedSeed(jaxrl.TDQ):
    def init(self, spaces, key):
        return super().init(spaces, jax.random.key(0))


def draws_twice(agent, state, metrics, key):
    return state, metrics | {"noise": jax.random.normal(key) + jax.random.uniform(key)}


def prints(agent, state, metrics, key):
    jax.debug.print("{}", metrics["loss"])
    return state, metrics


COUNTER = itertools.count()
BROKEN = {
    "treats a time limit as termination": seeing(lambda t: t.replace(terminated=t.ended)),
    "bootstraps after termination": seeing(
        lambda t: t.replace(terminated=jnp.zeros_like(t.ended), truncated=t.ended)
    ),
    "carries values across a reset": seeing(
        lambda t: t.replace(next_obs=t.next_obs.at[:-1].set(t.obs[1:]))
    ),
    "does not divide rewards by `reward_scale`": ForgetsTheScale,
    "discounts or bootstraps wrongly": DiscountsTwice,
    "does not learn to take the best action": Descends,
    "ignores the key in `init`": FixedSeed,
    "uses a random key twice": after_update(draws_twice),
    "calls back to the host in `update`": after_update(prints),
    "is not pure: `update`": seeing(lambda t: t.replace(reward=t.reward + next(COUNTER))),
    "is not pure": seeing(lambda t: t.replace(reward=t.reward + np.random.rand(*t.reward.shape))),
    "uses a traced number in Python": after_update(
        lambda agent, state, metrics, key: (state, metrics if agent.gamma > 0.5 else {})
    ),
    "changes the structure of its state": after_update(
        lambda agent, state, metrics, key: (state.replace(learner=(state.learner,)), metrics)
    ),
    "reports a metric that is no scalar: 'q'": after_update(
        lambda agent, state, metrics, key: (state, {"q": jnp.ones(3)})
    ),
    "fails on a small random environment: the update gave a NaN": after_update(
        lambda agent, state, metrics, key: (state, {"log": jnp.log(-metrics["loss"])})
    ),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_agent_gets_the_right_message_and_no_other(fault):
    with pytest.raises(testing.AgentCheckError, match="with discrete actions") as raised:
        testing.check_agent(BROKEN[fault](), actions="discrete")
    assert [failure[: len(fault)] for failure in raised.value.failures] == [fault]


@pytest.mark.parametrize(
    ("agent", "options", "message"),
    [
        (jaxrl.PPO, {}, "expected an agent"),
        (jaxrl.DQN(), {"actions": "continuous"}, "actions must be"),
        (jaxrl.DQN(), {"gamma": 0.5}, "gamma cannot be set"),
        (jaxrl.DQN(), {"hiden": ()}, "did you mean 'hidden'"),
    ],
)
def test_bad_input(agent, options, message):
    with pytest.raises(jaxrl.UsageError, match=message):
        testing.check_agent(agent, **options)
