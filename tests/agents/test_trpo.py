import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
import scipy.stats
from jax.flatten_util import ravel_pytree

import jaxrl
from jaxrl import testing
from tests.helpers import PLAIN, configured, flat, random_mdp, same, small, start, table


def policy_of(agent, state, obs):
    return agent.distribution(state, None, obs)[0]


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_the_step_is_the_natural_gradient_of_an_explicit_fisher_matrix(env):
    settings = {"hidden": (3,), "rollout_length": 32, "cg_iterations": 100, "max_kl": 1e-3}
    agent, env = configured("trpo", PLAIN, damping=0.01, **settings), jaxrl.make_env(env)
    state, trajectory = jaxrl.rollout(agent, env, start(agent, env))
    theta, unflatten = ravel_pytree(state.params["actor"])

    @jax.jit
    def parts(theta):
        """Each state's E[∇log π·∇log πᵀ], over all actions or by quadrature, and the gradient."""
        batch = agent.batch(state, trajectory)

        def policy(theta):
            return policy_of(agent, state.replace(params={"actor": unflatten(theta)}), batch.obs)

        def scores(action):
            return jax.jacfwd(lambda theta: policy(theta).log_prob(action))(theta)

        old = policy(theta)
        if isinstance(old, jaxrl.blocks.Categorical):
            actions, weights = jnp.arange(2)[:, None] + 0 * batch.action, old.probs().T
        else:
            nodes, weights = scipy.special.roots_hermitenorm(5)
            actions = old.mean + jnp.exp(old.log_std) * nodes[:, None, None]
            weights = weights[:, None] / weights.sum() * jnp.ones(len(batch.obs))
        return weights, jax.vmap(scores)(actions), batch.advantage @ scores(batch.action)

    weights, scores, gradient = map(np.float64, parts(theta))
    fisher = np.einsum("ab,abi,abj->ij", weights, scores, scores) / scores.shape[1]
    direction = np.linalg.solve(fisher + 0.01 * np.eye(len(theta)), gradient)
    full_step = direction * np.sqrt(2e-3 / (direction @ gradient))
    after, metrics = jaxrl.update(agent, state, trajectory)
    assert metrics["step_fraction"] > 0.5
    np.testing.assert_allclose(
        flat(after.params["actor"]) - theta, metrics["step_fraction"] * full_step, atol=1e-4
    )


@pytest.mark.parametrize("max_kl", [0.01, 1.0])
def test_every_update_keeps_within_the_bound(max_kl):
    agent, mdp = (
        small("trpo", hidden=(), anneal_learning_rate=False, max_kl=max_kl, damping=1e-3),
        random_mdp(),
    )
    state, fractions = start(agent, mdp), []
    for _ in range(30):
        before, trajectory = jaxrl.rollout(agent, mdp, state)
        state, metrics = jaxrl.update(agent, before, trajectory)
        old, new = (
            scipy.special.softmax(np.float64(table(s.params["actor"])), 1) for s in (before, state)
        )
        kl = scipy.stats.entropy(old, new, axis=1)[trajectory.obs].mean()
        assert kl <= max_kl + 1e-6 and metrics["kl"] == pytest.approx(kl, abs=1e-5)
        fractions.append(float(metrics["step_fraction"]))
    assert any(0 < fraction < 1 for fraction in fractions)


@pytest.mark.parametrize("form", ["bound", "penalty"])
def test_advantages_of_zero_leave_the_policy_alone(form):
    agent, env = small("trpo", hidden=(), form=form), testing.one_step(pay=0)
    state = start(agent, env)
    state = state.replace(
        params=state.params | {"critic": jax.tree.map(jnp.zeros_like, state.params["critic"])}
    )
    after, _ = jaxrl.step(agent, env, state)
    assert same(after.params, state.params) and not after.fault


def test_the_penalty_form_on_paper():
    agent, env = configured("trpo", PLAIN, form="penalty", kl_coef=2, value_coef=0), random_mdp()
    state, trajectory = jaxrl.rollout(agent, env, start(agent, env))
    batch = agent.batch(state, trajectory)
    moved = jax.tree.map(lambda leaf: 100 * leaf, state.params)
    old, new = (
        scipy.special.softmax(np.array(table(p["actor"])), 1)[batch.obs]
        for p in (state.params, moved)
    )
    ratio = (new / old)[np.arange(len(old)), batch.action]
    expected = (
        2 * scipy.stats.entropy(old, new, axis=1) - ratio * np.array(batch.advantage)
    ).mean()
    assert agent.loss(moved, state, batch)[0] == pytest.approx(expected, rel=1e-4)
