import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.envs import Box

MIXED = Box(
    (2, 2), low=np.float32([[2, -np.inf], [10, 0]]), high=np.float32([[6, np.inf], [14, np.inf]])
)


def test_each_dimension_is_scaled_to_its_own_bounds_or_only_clipped():
    np.testing.assert_array_equal(MIXED.scale(jnp.array([-0.5, 50, 0.5, 3])), [[3, 50], [13, 3]])
    np.testing.assert_array_equal(MIXED.scale(jnp.full(4, -7.0)), [[2, -7], [10, 0]])


def test_scaling_has_a_finite_gradient_beside_infinite_bounds():
    np.testing.assert_array_equal(
        jax.grad(lambda a: MIXED.scale(a).sum())(jnp.full(4, 0.5)), [2, 1, 2, 1]
    )
