import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

from jaxrl.blocks import Priorities


def draw(priorities, count, beta=1.0):
    uniform = jax.random.uniform(jax.random.key(0), (len(priorities.levels), count))
    return priorities.draw(uniform, beta=beta)


def test_frequencies_and_weights():
    priorities = Priorities.empty(2).set(jnp.arange(2), jnp.array([1.0, 3.0]), alpha=1.0)
    slots, weights = draw(priorities, 40_000)
    np.testing.assert_allclose(np.bincount(slots) / 40_000, [0.25, 0.75], atol=0.01)
    np.testing.assert_allclose(weights, np.array([1, 1 / 3])[slots], rtol=1e-6)


def test_a_deep_tree_with_exponents():
    where, priority = np.arange(0, 5000, 125), np.linspace(1, 9, 40, dtype=np.float32)
    priorities = Priorities.empty(5000).set(where, priority, alpha=0.5)
    slots, weights = draw(priorities, 40_000, beta=0.4)
    mass = np.sqrt(np.float64(priority))
    counts = np.bincount(slots, minlength=5000)[where]
    assert scipy.stats.chisquare(counts, 40_000 * mass / mass.sum()).pvalue > 0.001
    np.testing.assert_allclose(weights, mass[slots // 125] ** -0.4, rtol=1e-5)


def test_a_new_item_gets_the_largest_priority():
    priorities = Priorities.empty(4).set(jnp.arange(2), jnp.array([2.5, 0.5]), alpha=1.0)
    priorities = priorities.add(jnp.array([2]), alpha=1.0)
    np.testing.assert_array_equal(priorities.levels[0][0, :4], [2.5, 0.5, 2.5, 0])


def test_no_empty_slot_is_drawn_during_a_million_updates():
    half = 5000

    def update(priorities, key):
        draw_key, priority_key = jax.random.split(key)
        uniform = jax.random.uniform(draw_key, (len(priorities.levels), 250))
        uniform = uniform.at[:, 0].set(np.nextafter(np.float32(1), 0)).at[:, 1].set(0)
        slots, _ = priorities.draw(uniform, beta=1.0)
        priority = 10 ** jax.random.uniform(priority_key, (250,), minval=-6, maxval=6)
        return priorities.set(slots, priority, alpha=1.0), slots.max()

    start = Priorities.empty(2 * half).add(jnp.arange(half), alpha=1.0)
    end, highest = jax.lax.scan(update, start, jax.random.split(jax.random.key(0), 4000))
    assert highest.max() < half
    assert end.levels[-1].sum() == pytest.approx(np.float64(end.levels[0]).sum(), rel=1e-5)
