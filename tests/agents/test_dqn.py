import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import testing
from jaxrl.agents.bases import Batch
from tests.helpers import run_steps, same, small, start

ENV = testing.two_states()
BATCH = Batch(
    obs=jnp.array([0, 1]),
    action=jnp.array([1, 0]),
    reward=jnp.array([1.0, 2.0]),
    next_obs=jnp.array([1, 1]),
    terminated=jnp.array([False, True]),
    truncated=jnp.array([True, False]),
    discount=jnp.array([0.5, 0.5]),
    weight=jnp.array([1.0, 0.25]),
)


def table(q):
    return {"q": {"kernel": jnp.float32(q).T}}


ONLINE, TARGET = table([[0, 1], [4, 2]]), table([[0, 0], [6, 8]])


@pytest.mark.parametrize(
    ("settings", "next_value"),
    [({"double": False}, 8), ({"double": True}, 6), ({"target": "none"}, 4)],
)
def test_the_loss_and_its_semi_gradient_on_paper(settings, next_value):
    agent = small("dqn", hidden=(), **settings)
    state = start(agent, ENV)

    def loss(params, target_params):
        learner = state.learner.replace(target_params=target_params)
        return agent.loss(params, state.replace(learner=learner), BATCH)

    (value, info), (grads, target_grads) = jax.value_and_grad(loss, (0, 1), has_aux=True)(
        ONLINE, TARGET
    )
    errors = np.array([1 + 0.5 * next_value - 1, 2 - 4])
    np.testing.assert_allclose(info["td_error"], errors)
    assert value == pytest.approx((0.5 * errors**2 @ [1, 0.25]) / 2)
    np.testing.assert_allclose(grads["q"]["kernel"].T, [[0, -errors[0] / 2], [-errors[1] / 8, 0]])
    assert not any(map(jnp.any, jax.tree.leaves(target_grads)))


def test_the_target_period_counts_environment_steps():
    agent = small("dqn", num_envs=7, rollout_length=1, target_period=500, warmup_steps=0)

    def step(state, _):
        after, metrics = jaxrl.step(agent, ENV, state)
        old, new = (s.learner.target_params["q"]["bias"] for s in (state, after))
        return after, (
            metrics["target_syncs"],
            (old != new).any(),
            (new == after.params["q"]["bias"]).all(),
        )

    _, (reported, changed, current) = jax.lax.scan(
        step, start(agent, ENV, steps=70_000), length=5000
    )
    assert reported.sum() == 70 and current[changed].all()
    np.testing.assert_array_equal(np.flatnonzero(changed) + 1, np.ceil(np.arange(1, 71) * 500 / 7))


def test_nothing_is_learned_during_the_warm_up():
    agent = small("dqn", warmup_steps=48, prioritized=True, target="soft")
    first = start(agent, ENV)
    state, metrics = run_steps(agent, ENV, first, 2)
    assert same(state.params, first.params) and not metrics["gradient_steps"].any()
    assert same(state.learner.replace(memory=None), first.learner.replace(memory=None))
    np.testing.assert_array_equal(
        state.learner.memory.priorities.levels[0].ravel(), np.arange(64) < 32
    )
    state, metrics = run_steps(agent, ENV, state, 2)
    assert not same(state.params, first.params) and metrics["gradient_steps"].tolist() == [1, 1]


def test_priorities_become_the_td_errors():
    agent = small(
        "dqn",
        hidden=(),
        gamma=0.5,
        learning_rate=0,
        prioritized=True,
        priority_alpha=1,
        normalize_rewards=False,
        batch_size=64,
    )
    state = start(agent, testing.loop()).replace(params=table([[0, 0], [10, 10]]))
    state = state.replace(learner=state.learner.replace(target_params=state.params))
    state, _ = jaxrl.step(agent, testing.loop(), state)
    priorities = np.round(state.learner.memory.priorities.levels[0].ravel()[:16], 3)
    assert {4} <= set(priorities.tolist()) <= {1, 4}  # |1 + 0.5·10 − 10|, or not yet drawn


def test_quantiles_learn_the_distribution_of_the_return():
    agent = small(
        "dqn",
        hidden=(),
        gamma=0,
        quantiles=4,
        quantile_kappa=0,
        normalize_rewards=False,
        learning_rate=0.02,
        buffer_size=4096,
        batch_size=64,
    )
    state = start(agent, ENV, steps=32_000)
    rewards = jax.random.uniform(jax.random.key(0), (2000, 4, 4))
    _, trajectory = jaxrl.rollout(agent, ENV, state)
    state, _ = jax.lax.scan(
        lambda s, r: jaxrl.update(agent, s, trajectory.replace(reward=r)), state, rewards
    )
    quantiles = agent.q_quantiles(state.params, state, jnp.array([1]))[0]
    np.testing.assert_allclose(quantiles.T, [[0.125, 0.375, 0.625, 0.875]] * 2, atol=0.04)
