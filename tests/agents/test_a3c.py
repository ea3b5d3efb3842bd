import jax
import numpy as np
import optax
import pytest

import jaxrl
from jaxrl import blocks
from tests.helpers import (
    PLAIN,
    assert_close,
    configured,
    flat,
    random_mdp,
    run_steps,
    start,
    with_table,
)

SHARED = {"hidden": (8,), "num_envs": 4, "rollout_length": 5, "learning_rate": 0.01}


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_one_worker_is_a2c_and_more_are_not(env):
    def learned(agent, env=jaxrl.make_env(env)):  # noqa: B008
        return flat(run_steps(agent, env, start(agent, env), 10)[0].params)

    a2c = learned(jaxrl.A2C(**SHARED, optimizer=blocks.rmsprop))
    assert_close(learned(jaxrl.A3C(**SHARED, workers=1)), a2c)
    assert np.abs(learned(jaxrl.A3C(**SHARED, workers=4)) - a2c).max() > 0.05


def test_stale_gradients_are_applied_in_turn_with_shared_statistics():
    agent = configured("a3c", PLAIN, **SHARED, workers=2, optimizer=optax.rmsprop)
    worker, env = configured("a2c", PLAIN, hidden=(8,)), jaxrl.make_env("CartPole-v1")
    state, trajectory = jaxrl.rollout(agent, env, jaxrl.step(agent, env, start(agent, env))[0])
    after, _ = jaxrl.update(agent, state, trajectory)

    @jax.jit
    def gradient(copy, steps):
        own = state.replace(params=copy)
        return jax.grad(lambda params: worker.loss(params, own, worker.batch(own, steps))[0])(copy)

    params, opt_state = state.params, state.learner.opt_state
    for index, envs in enumerate([slice(0, 2), slice(2, 4)]):
        old, new = (jax.tree.map(lambda x, i=index: x[i], s.learner.copies) for s in (state, after))
        grads = gradient(old, jax.tree.map(lambda x, envs=envs: x[:, envs], trajectory))
        updates, opt_state = optax.rmsprop(0.01).update(grads, opt_state)
        params = optax.apply_updates(params, updates)
        assert_close(new, params, 1e-5)
    assert_close(after.params, params, 1e-5)


def test_workers_act_on_their_copies_and_the_policy_on_the_shared_parameters():
    agent, mdp = jaxrl.A3C(hidden=(), num_envs=4, workers=2), random_mdp()
    state = start(agent, mdp)
    *copies, shared = (
        state.params | {"actor": with_table(state.params["actor"], np.tile(50 * row, (5, 1)))}
        for row in np.eye(3)
    )
    learner = state.learner.replace(copies=jax.tree.map(lambda *x: np.stack(x), *copies))
    state = state.replace(params=shared, learner=learner)
    assert (jaxrl.rollout(agent, mdp, state)[1].action == np.array([0, 0, 1, 1])).all()
    assert jaxrl.policy(agent, state).act(0) == 2
