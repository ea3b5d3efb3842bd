import jax
import numpy as np
import pytest

import jaxrl
from tests.helpers import assert_close, small, start


@pytest.mark.parametrize(
    ("name", "memory"), [("ppo", "gru"), ("a2c", "lstm"), ("pqn", "gru"), ("ppo", "none")]
)
def test_only_memory_solves_the_memory_chain(name, memory):
    agent = small(
        name, memory=memory, memory_size=16, num_envs=32, rollout_length=8, learning_rate=0.01
    )
    run = jaxrl.train(
        agent, jaxrl.make_env("MemoryChain-bsuite"), steps=100_000, eval_episodes=1000
    )
    assert run.returns[0] == 1 if agent.recurrent else abs(run.returns[0]) < 0.1


@pytest.mark.parametrize("memory", ["gru", "lstm"])
def test_an_update_sees_what_the_policy_saw_and_bootstraps_from_before_the_reset(memory, tmp_path):
    agent = small(
        "ppo",
        memory=memory,
        memory_size=5,
        rollout_length=8,
        learning_rate=0,
        gae_lambda=0,
        normalize_rewards=False,
    )
    env = jaxrl.testing.wander()
    state, _ = jaxrl.step(agent, env, start(agent, env))
    state, steps = jaxrl.rollout(agent, env, state)
    assert steps.truncated.any() and steps.terminated.any() and np.any(jax.tree.leaves(steps.carry))
    assert jaxrl.update(agent, state, steps)[1]["approx_kl"] == pytest.approx(0, abs=1e-7)

    policy, steps, expected = jaxrl.policy(agent, state), jax.device_get(steps), []
    for copy in range(4):
        carry = jax.tree.map(lambda leaf, copy=copy: leaf[copy], steps.carry)
        for time in range(8):
            _, carry = policy.step(carry, steps.obs[time, copy])
            value = policy.value(steps.next_obs[time, copy], carry) * ~steps.terminated[time, copy]
            expected.append(steps.reward[time, copy] + 0.99 * value)
            carry = policy.initial_carry() if steps.ended[time, copy] else carry
    targets = jax.jit(lambda: agent.batch(state, steps).target)()
    assert_close(targets.reshape(8, 4).T.ravel(), np.array(expected))

    jaxrl.export(policy, tmp_path / "p")
    exported = jax.export.deserialize((tmp_path / "p").read_bytes()).call
    assert_close(exported(carry, steps.obs[0, 0]), policy.step(carry, steps.obs[0, 0]))
    with pytest.raises(jaxrl.UsageError, match="has memory"):
        policy.act(steps.obs[0, 0])


def test_memory_works_on_the_host():
    agent = small("ppo", memory="gru", memory_size=5, learning_rate=0, rollout_length=30)
    run = jaxrl.train(agent, jaxrl.make_env("gymnasium/CartPole-v1"), steps=360, seeds=2)
    np.testing.assert_allclose(run.metrics["approx_kl"], 0, atol=1e-7)
    assert run.metrics["episodes"].all()


@pytest.mark.parametrize(
    ("cls", "settings", "message"),
    [
        (jaxrl.PPO, {"minibatches": 16}, "must divide num_envs = 8"),
        (jaxrl.PPO, {"gsde": True}, "cannot be combined"),
        (jaxrl.TRPO, {}, "unknown TRPO setting 'memory'"),
        (jaxrl.A3C, {}, "unknown A3C setting 'memory'"),
    ],
)
def test_memory_is_refused_where_it_cannot_work(cls, settings, message):
    with pytest.raises(jaxrl.UsageError, match=message):
        cls(memory="gru", **settings)
