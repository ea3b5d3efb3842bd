import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

from jaxrl import blocks

ENVS, KEY = 5000, jax.random.key(0)


def drawn(process, features):
    """`[steps, ENVS]`, with one row of `features` for each step."""

    def draw(carry, step):
        policy = blocks.Gaussian(jnp.zeros((ENVS, 1)), 0.0, jnp.tile(step[0], (ENVS, 1)))
        noise, carry = process.draw(carry, policy, step[1])
        return carry, noise.values[:, 0]

    carry = jax.vmap(lambda _: process.start(1))(jnp.arange(ENVS))
    noise = jax.lax.scan(draw, carry, (np.float32(features), jax.random.split(KEY, len(features))))[
        1
    ]
    assert all(scipy.stats.kstest(step, "norm").pvalue > 1e-3 for step in noise)
    return noise


def test_ornstein_uhlenbeck_noise_fades_geometrically():
    noise = drawn(blocks.OrnsteinUhlenbeck(0.2), np.zeros((5, 1)))
    np.testing.assert_allclose(np.corrcoef(noise)[0], 0.8 ** np.arange(5), atol=0.04)


def test_state_dependent_noise_follows_the_features_until_it_is_renewed():
    noise = drawn(blocks.StateDependentNoise(3), [[1, 0], [0, 1], [1, 0], [1, 0], [1, 0]])
    np.testing.assert_allclose(np.corrcoef(noise)[0], [1, 0.5, 1, 0, 0], atol=0.04)
    np.testing.assert_array_equal(noise[3], noise[4])


def test_parameter_noise():
    noisy = blocks.perturb({"a": jnp.ones(ENVS), "b": jnp.zeros(ENVS)}, KEY, 0.1)
    np.testing.assert_allclose(np.cov(noisy["a"], noisy["b"]), 0.01 * np.eye(2), atol=1e-3)
    assert blocks.adapt_std(1.0, distance=0.1, goal=0.2) == pytest.approx(1.01)
    assert blocks.adapt_std(1.01, distance=0.3, goal=0.2) == pytest.approx(1)
