import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxrl
from jaxrl import blocks
from tests.helpers import assert_close, configured, env_for, every_agent, flat, small, start

# One gradient step takes the whole rollout. Without Adam, a gradient's size shows.
ON_ONE_BATCH = {
    "minibatches": 1,
    "batch_size": 16,
    "traces": True,
    "actor_delay": 1,
    "optimizer": optax.sgd,
    "learning_rate": 0.1,
    "max_grad_norm": np.inf,
}


@pytest.mark.parametrize("check_vma", [False, True])
def test_a_gradient_step_over_shards_equals_one_on_the_whole_batch(check_vma, four_devices):
    def step(params, x, axis_name):
        sgd = optax.sgd(0.1)
        grads, _ = jaxrl.blocks.gradient(lambda p: (jnp.sin(p * x).mean(), {}), params, axis_name)
        return jaxrl.blocks.apply_gradient(grads, params, sgd.init(params), optimizer=sgd)[0]

    sharded = jax.shard_map(
        lambda params, x: step(params, x, "data"),
        mesh=jax.sharding.Mesh(four_devices, "data"),
        in_specs=(jax.P(), jax.P("data")),
        out_specs=jax.P(),
        check_vma=check_vma,
    )
    x = jnp.arange(8.0)
    assert jax.jit(sharded)(1.0, x) == pytest.approx(step(1.0, x, None))


def without_chance(cls):
    """An agent whose replay gives each step once, with no noise."""

    class Fixed(cls):
        def _draw_ahead(self, memory, cursor, key):
            return jnp.arange(self.batch_size)[None]

        def learning_noise(self, spaces, key):
            return jax.tree.map(jnp.ones_like, super().learning_noise(spaces, key))

    return Fixed


@every_agent
def test_a_data_parallel_update_equals_one_on_the_whole_batch(name, four_devices):
    env, workers = env_for(name), {"num_envs": 8, "workers": 2} if name == "a3c" else {}
    acting = small(name, **workers)
    trajectory = jaxrl.rollout(acting, env, start(acting, env))[1]
    if name == "q-actor-critic":  # Or it would draw the last successor's action.
        trajectory = trajectory.replace(terminated=trajectory.terminated.at[-1].set(True))
    agent = configured(without_chance(type(acting)), acting.settings() | ON_ONE_BATCH)

    def learn(agent, trajectory, axis_name=None):
        first = jaxrl.init(agent, env.spaces, jax.random.key(0), steps=1000, axis_name=axis_name)
        state, metrics = jaxrl.update(agent, first, trajectory)
        statistics = state.normalizers.obs, state.normalizers.returns, state.clock.steps
        return flat(state.params) - flat(first.params), statistics, metrics

    whole = jax.jit(learn)(agent, trajectory)
    assert np.abs(whole[0]).max() > 1e-3
    for count in (2, 4) if name in ("ppo", "dqn") else (4,):
        mesh = jax.sharding.Mesh(four_devices[:count], "shards")
        order = np.arange(agent.num_envs).reshape(-1, count).T.ravel()  # A share of each worker.
        sharded = jax.shard_map(
            functools.partial(learn, agent.shard(count), axis_name="shards"),
            mesh=mesh,
            in_specs=jax.P(None, "shards"),
            out_specs=jax.P(),
            check_vma=False,
        )
        steps = jax.tree.map(lambda leaf, order=order: np.asarray(leaf)[:, order], trajectory)
        assert_close(jax.jit(sharded)(steps), whole, 1e-5)


def test_importance_weights_allow_for_each_shards_own_draws():
    def draw(priority):
        tree = blocks.Priorities.empty(2).set(jnp.arange(2), priority, alpha=1.0)
        return tree.draw(jnp.array([[0.01, 0.99]]), beta=1.0, axis_name="shards")

    # The chances are ¼ and ¾ in one shard, and ½ in the other, however large its priorities.
    slots, weights = jax.vmap(draw, axis_name="shards")(jnp.array([[1.0, 3.0], [9.0, 9.0]]))
    assert (slots == jnp.arange(2)).all()
    np.testing.assert_allclose(weights, [[1, 1 / 3], [1 / 2, 1 / 2]], 1e-6)
