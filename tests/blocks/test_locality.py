import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import blocks
from jaxrl.blocks import locality
from tests.helpers import assert_close, env_for, small

WEIGHTS = np.random.default_rng(0).normal(size=(6, 4, 4)).astype(np.float32)


def layer(weights, scale, samples):
    def function():
        return {"out": jnp.tanh(weights @ weights) * scale, "sign": weights[0, 0] > 0}

    return blocks.in_turns(function, params=weights, samples=samples) if samples else function()


def turns(function, *arguments):
    """The lengths of the loops that a batch of `function` has."""
    text = str(jax.make_jaxpr(function)(*arguments))
    return {int(part.split()[0]) for part in text.split("length=")[1:]}


# With 16 weights: all six at once, but traced; one at a time.
@pytest.mark.parametrize(("samples", "loops"), [(2**12, set()), (2**18, {6})])
def test_turns_change_neither_values_nor_derivatives(samples, loops):
    def total(weights, scale, samples):
        return jax.vmap(lambda one: layer(one, scale, samples))(weights)["out"].sum()

    def each(weights, samples):
        return jax.vmap(jax.grad(lambda one: layer(one, 2.0, samples)["out"].sum()))(weights)

    assert turns(lambda weights: total(weights, 2.0, samples), WEIGHTS) == loops
    found, expected = (
        (jax.value_and_grad(total, (0, 1))(WEIGHTS, 2.0, count), each(WEIGHTS, count))
        for count in (samples, 0)
    )
    for mine, plain in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        np.testing.assert_allclose(mine, plain, rtol=1e-5, atol=1e-6)


def test_a_turn_takes_as_many_as_fit_and_divide_the_batch():
    weights = np.tile(WEIGHTS, (5, 1, 1))
    batched = jax.vmap(lambda one: layer(one, 1.0, 2**16))  # Four would fit; three divide 30.
    assert turns(batched, weights) == {10}
    np.testing.assert_allclose(batched(weights)["out"], np.tanh(weights @ weights), atol=1e-5)


def test_a_mean_over_the_batch_still_sees_all_of_it():
    def mean(one):
        return blocks.in_turns(lambda: jax.lax.pmean(one, "seeds"), params=one, samples=2**20)

    found = jax.vmap(mean, axis_name="seeds")(WEIGHTS)
    np.testing.assert_allclose(found[0], WEIGHTS.mean(0), atol=1e-6)


def test_a_batch_that_is_split_over_devices_stays_split():
    mesh = jax.make_mesh((2,), ("seeds",), (jax.sharding.AxisType.Explicit,))
    with jax.set_mesh(mesh):
        weights = jax.device_put(WEIGHTS, jax.P("seeds"))
        found = jax.jit(jax.vmap(lambda one: layer(one, 1.0, 2**20)))(weights)["out"]
    np.testing.assert_allclose(found, np.tanh(WEIGHTS @ WEIGHTS), atol=1e-5)


@pytest.mark.parametrize("name", ["trpo", "td3"])
def test_seeds_that_take_turns_learn_as_they_would_alone(name, monkeypatch):
    for limit in "_NEGLIGIBLE", "_ALL_AT_ONCE", "_ONE_TURN":
        monkeypatch.setattr(locality, limit, 0)
    agent, env = small(name).replace(hidden=(7,)), env_for(name)  # A width that nothing has traced.

    def learned(key):
        state = jaxrl.init(agent, env, key, steps=100)
        state, _ = jax.lax.scan(lambda state, _: jaxrl.step(agent, env, state), state, length=4)
        return state.params

    keys = jax.random.split(jax.random.key(0), 3)
    last = jax.tree.map(lambda leaf: leaf[2], jax.jit(jax.vmap(learned))(keys))
    assert_close(last, jax.jit(learned)(keys[2]))
