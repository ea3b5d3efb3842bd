import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxrl import blocks
from tests.helpers import assert_close

GRADS = {"a": jnp.array([3.0, 0.0]), "b": jnp.array([[4.0]])}


@pytest.mark.parametrize(("limit", "scale"), [(0.5, 0.1), (10.0, 1), (np.inf, 1)])
def test_clipping_bounds_the_global_norm_and_keeps_the_direction(limit, scale):
    clipped, norm = blocks.clip_by_global_norm(GRADS, limit)
    assert norm == 5
    np.testing.assert_allclose([clipped["a"][0], clipped["b"][0, 0]], [3 * scale, 4 * scale], 1e-6)


def test_gradient_step_on_paper():
    optimizer, params = optax.sgd(0.1), jnp.array([3.0, 4.0])
    grads, info = blocks.gradient(lambda p: (0.5 * p @ p, {}), params)
    params, _, norm = blocks.apply_gradient(
        grads, params, optimizer.init(params), optimizer=optimizer, max_grad_norm=1
    )
    np.testing.assert_allclose(params, [2.94, 3.92], 1e-6)
    assert (info["loss"], norm["grad_norm"]) == (12.5, 5)


@pytest.mark.parametrize("limit", [0.5, np.inf])
def test_a_step_is_differentiable_where_the_gradient_is_zero(limit):
    def after_step(weight, limit):
        adam, params = blocks.adam(0.1), jnp.zeros(2)

        step = blocks.apply_gradient(
            weight * params, params, adam.init(params), optimizer=adam, max_grad_norm=limit
        )
        return step[0].sum()

    assert jax.grad(after_step, (0, 1))(1.0, limit) == (0, 0)


def test_one_part_can_take_longer_steps():
    optimizer = blocks.scale_part(optax.sgd(0.1), "b", 5)
    updates, _ = optimizer.update(GRADS, optimizer.init(GRADS))
    np.testing.assert_allclose([updates["a"][0], updates["b"][0, 0]], [-0.3, -2], 1e-6)


def test_target_updates():
    assert [blocks.hard_update(10, 20, due) for due in (False, True)] == [10, 20]
    assert blocks.soft_update(jnp.float32(10), jnp.float32(20), 0.25) == 12.5


@pytest.mark.parametrize("width", [3, 300], ids=["as one vector", "leaf by leaf"])
def test_clipped_adam_is_that_of_optax_for_small_and_large_networks(width):
    rng = np.random.default_rng(0)
    params, *all_grads = (
        {"kernel": np.float32(rng.normal(size=(width, width))), "bias": np.float32([1, 2])}
        for _ in range(4)
    )
    ours, plain = blocks.adam(0.1), optax.adam(0.1, eps=1e-5)
    theirs = optax.chain(optax.clip_by_global_norm(2.0), plain)
    expected, their_state, state = params, theirs.init(params), ours.init(params)
    for grads in all_grads:
        updates, their_state = theirs.update(grads, their_state)
        expected = optax.apply_updates(expected, updates)
        params, state, info = blocks.apply_gradient(
            grads, params, state, optimizer=ours, max_grad_norm=2.0
        )
        assert info["grad_norm"] == pytest.approx(float(optax.tree.norm(grads)), rel=1e-5)
    assert_close(params, expected)
