import jax
import numpy as np
import pytest
import scipy.stats

from jaxrl.blocks import permutations


@pytest.mark.parametrize("size", [1, 2, 13, 16, 35, 512, 3000])
def test_each_row_is_a_permutation(size):
    rows = permutations(jax.random.key(size), 3, size)
    np.testing.assert_array_equal(np.sort(rows), np.tile(np.arange(size), (3, 1)))


@pytest.mark.parametrize("size", [16, 60, 512])
def test_positions_and_neighbours_are_uniform(size):
    rows = np.asarray(permutations(jax.random.key(0), 20_000, size))
    assert scipy.stats.chisquare(np.bincount(rows[:, 0], minlength=size)).pvalue > 0.001
    for other in (1, size // 2):
        gaps = np.bincount((rows[:, other] - rows[:, 0]) % size, minlength=size)
        assert scipy.stats.chisquare(gaps[1:]).pvalue > 0.001
