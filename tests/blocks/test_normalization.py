import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl.blocks import Moments


@pytest.mark.parametrize(("mean", "std"), [(0, 1), (1000, 1), (0, 1e-4), (-5e5, 1e4)])
def test_merged_moments_are_those_of_all_samples(mean, std):
    samples = np.random.default_rng(0).normal(mean, std, (60, 5, 3)).astype(np.float32)
    moments = Moments.empty((3,))
    for part in np.split(samples, [1, 20]):
        moments = moments.add(jnp.array(part))
    flat = samples.reshape(-1, 3).astype(np.float64)
    assert moments.count == 300
    np.testing.assert_allclose(moments.variance, flat.var(0), rtol=1e-3)
    expected = (flat - flat.mean(0)) / flat.std(0)
    np.testing.assert_allclose(moments.standardize(flat), expected, atol=1e-3)


@pytest.mark.parametrize("constant", [0.0, 0.1, 1000.1])
@pytest.mark.parametrize("count", [7, 1000, 100_000])
def test_a_constant_standardises_to_zero(constant, count):
    samples = jnp.full((count, 2), constant)
    assert jnp.abs(Moments.of(samples).standardize(samples)).max() < 1e-3


def test_root_mean_square():
    assert Moments.of(jnp.array([1.0, 7.0])).root_mean_square() == 5
    assert Moments.of(jnp.zeros(4)).root_mean_square() == 1


def test_a_mask_leaves_samples_out():
    samples, valid = np.float32([[9, 1], [2, 9], [6, 9]]), np.bool_([[0, 1], [1, 0], [1, 0]])
    moments = Moments.empty().add(samples, valid=valid & False).add(samples, valid=valid)
    np.testing.assert_allclose(
        [moments.mean, moments.variance, moments.count], [3, 14 / 3, 3], 1e-6
    )
