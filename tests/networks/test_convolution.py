import jax
import numpy as np
import pytest
from scipy import signal

from jaxrl.networks import Convolutions, convolution, image_size
from tests.helpers import assert_close


@pytest.mark.parametrize(("size", "stride"), [(3, 1), (4, 2), (8, 4)])
def test_both_convolutions_are_scipys_and_have_one_gradient(size, stride):
    rng = np.random.default_rng(0)
    images, kernel = rng.normal(size=(2, 13, 18, 3)), rng.normal(size=(size, size, 3, 5))
    expected = signal.correlate(images[1], kernel[..., 4], "valid")[::stride, ::stride, 0]
    gradients = []
    for convolve in convolution.by_slices, convolution.by_lax:

        def total(images, kernel, convolve=convolve):
            output = convolve(images, kernel, stride)
            return (output**2).mean(), output

        gradient, output = jax.jit(jax.grad(total, (0, 1), has_aux=True))(images, kernel)
        np.testing.assert_allclose(output[1, ..., 4], expected, atol=1e-4)
        gradients.append(gradient)
    assert_close(*gradients)


@pytest.mark.parametrize(
    ("shape", "features"),
    [
        ((10, 10, 4), 8 * 8 * 16),
        ((10, 10, 10), 8 * 8 * 16),
        ((4, 10, 10), 8 * 8 * 16),
        ((4, 84, 84), 7 * 7 * 64),
        ((84, 84, 3), 7 * 7 * 64),
        ((4, 84, 84, 3), 7 * 7 * 64),
        ((36, 36), 64),
        ((10, 5), None),
        ((3, 3, 2), None),
        ((400,), None),
    ],
)
def test_the_layers_follow_from_the_shape(shape, features):
    assert bool(image_size(shape)) == bool(features)
    if features:
        output, _ = jax.eval_shape(
            Convolutions().init_with_output, jax.random.key(0), np.zeros((2, *shape), "f")
        )
        assert output.shape == (2, features)
