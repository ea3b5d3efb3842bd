import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

from jaxrl.networks import MLP, GaussianPolicy, LayerNorm, Linear, QNetwork
from tests.helpers import assert_close

KEY = jax.random.key(0)


def derivatives(layer, point):
    value_and_grad = jax.value_and_grad(lambda point: jnp.tanh(layer(*point)).sum())
    return jax.jit(lambda point: jax.jvp(value_and_grad, (point,), (point,)))(point)


@pytest.mark.parametrize(
    ("features", "inputs", "batch"),
    [(2, 5, 4), (2, 5, 33), (17, 5, 4), (17, 9, 1), (17, 5, 33), (17, 1000, 9)],
)
def test_linear_is_the_plain_affine_map_to_second_order(features, inputs, batch):
    rng = np.random.default_rng(0)
    shapes = {"kernel": (features, inputs), "bias": (features,)}
    point = (
        {k: np.float32(rng.normal(size=v)) for k, v in shapes.items()},
        np.float32(rng.normal(size=(inputs, batch)) * min(1, 5 / inputs)),
    )
    assert_close(
        derivatives(lambda params, x: Linear(features).apply({"params": params}, x), point),
        derivatives(lambda params, x: params["kernel"] @ x + params["bias"][:, None], point),
    )


def test_layer_norm_is_that_of_flax_to_second_order():
    ours, theirs = LayerNorm(), nn.LayerNorm(reduction_axes=0, feature_axes=0)
    scale, bias, *columns = np.float32(np.random.default_rng(0).normal(size=(7, 9)))
    inputs = np.stack(columns, axis=1)
    assert_close(ours.init(KEY, inputs), theirs.init(KEY, inputs))
    point = {"params": {"scale": scale, "bias": bias}}, inputs
    assert_close(derivatives(ours.apply, point), derivatives(theirs.apply, point))


def test_kernels_start_orthogonal():
    kernel = Linear(3, gain=2.0).init(KEY, jnp.zeros((7, 1)))["params"]["kernel"]
    np.testing.assert_allclose(kernel @ kernel.T, 4 * np.eye(3), atol=1e-5)


def test_no_hidden_layer_on_one_hot_observations_is_a_table():
    network = QNetwork(MLP(hidden=()), actions=2, bias=False)
    q, variables = network.init_with_output(KEY, jnp.eye(3))
    np.testing.assert_allclose(q[:, 0], variables["params"]["q"]["kernel"].T, atol=1e-6)


def test_layer_norm_standardises_each_sample():
    obs = jax.random.normal(KEY, (5, 3))
    features, variables = MLP((8,), layer_norm=True, bias_spread=1).init_with_output(KEY, obs)
    before = obs @ variables["params"]["Linear_0"]["kernel"].T + np.linspace(-1, 1, 8)
    np.testing.assert_allclose(features, np.tanh(scipy.stats.zscore(before, axis=1)), atol=1e-4)


def test_dueling_q_averages_to_its_value_head():
    network = QNetwork(MLP(hidden=()), actions=4, quantiles=2, dueling=True)
    q, variables = network.init_with_output(KEY, jnp.eye(3))
    np.testing.assert_allclose(q.mean(-1), variables["params"]["value"]["kernel"].T, atol=1e-6)


@pytest.mark.parametrize("kind", ["fixed", "learned", "state"])
def test_a_gaussian_policy_starts_at_its_std(kind):
    network = GaussianPolicy(MLP((4,)), 2, std=0.3, std_kind=kind)
    policy, variables = network.init_with_output(KEY, jnp.eye(5, 6).reshape(5, 3, 2))
    assert policy.mean.shape == (5, 2)
    np.testing.assert_allclose(jnp.exp(policy.log_std), 0.3, rtol=0.03)
    assert (np.ptp(policy.log_std, axis=0) > 0).all() == (kind == "state")
    assert len(variables["params"]) == 2 + (kind != "fixed")


def test_a_batch_of_seeds_makes_no_batched_lapack_call():
    """Those deadlock when every thread of the pool makes one, which a test cannot wait for."""
    init = jax.vmap(lambda key: MLP((16,)).init(key, jnp.ones((1, 4))))
    program = jax.jit(init).trace(jax.random.split(KEY, 3)).lower(lowering_platforms=("cpu",))
    calls = [line for line in program.as_text().splitlines() if "@lapack" in line]
    assert calls and not any("tensor<3x" in call for call in calls)
