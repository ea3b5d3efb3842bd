import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

from jaxrl import blocks
from jaxrl.networks import LinearSoftmaxPolicy


def test_value_loss_is_squared_or_huber():
    error = jnp.array([-3.0, 0.5, 2.0])
    np.testing.assert_allclose(blocks.value_loss(error, 0 * error), [4.5, 0.125, 2])
    huber = blocks.value_loss(error, 0 * error, huber_delta=1.5)
    np.testing.assert_allclose(huber, scipy.special.huber(1.5, error))


def test_a_column_of_targets_is_refused_instead_of_broadcast():
    with pytest.raises(AssertionError):
        blocks.value_loss(jnp.zeros(3), jnp.zeros((3, 1)))


def test_clipped_surrogate_is_the_pessimistic_bound():
    ratio, advantage = jnp.array([1.5, 1.5, 0.5, 0.5]), jnp.array([2.0, -2, 2, -2])

    def loss(ratio):
        return blocks.clipped_surrogate_loss(ratio, advantage, clip=0.2)

    np.testing.assert_allclose(loss(ratio), [-2.4, 3, -1, 1.6], rtol=1e-6)
    np.testing.assert_allclose(jax.grad(lambda r: loss(r).sum())(ratio), [0, 2, -2, 0])


@pytest.mark.parametrize(
    ("clip", "expected", "slope"),
    [(0.5, [1.125, 4.5, 1.53125], [0, -3, -1.75]), (np.inf, [0.5, 4.5, 1.53125], [-1, -3, -1.75])],
)
def test_clipped_value_loss(clip, expected, slope):
    def loss(value):
        return blocks.clipped_value_loss(value, jnp.full(3, 2.0), old_value=jnp.zeros(3), clip=clip)

    value = jnp.array([1.0, -1.0, 0.25])
    np.testing.assert_allclose(loss(value), expected)
    np.testing.assert_allclose(jax.grad(lambda v: loss(v).sum())(value), slope)


def test_quantile_loss_on_paper():
    # Levels ¼ and ¾; errors 0.5 and −2.5, whose Huber losses are 0.125 and 2.
    loss = blocks.quantile_loss(jnp.array([0.0, 3.0]), jnp.array([0.5]))
    assert loss == pytest.approx(0.25 * 0.125 + 0.25 * 2)


def test_pinball_loss_is_flat_at_the_true_quantiles():
    samples = jnp.linspace(0, 1, 1000) ** 2
    quantiles = jnp.quantile(samples, jnp.array([0.125, 0.375, 0.625, 0.875]))
    slope = jax.grad(lambda q: blocks.quantile_loss(q, samples, kappa=0.0))
    np.testing.assert_allclose(slope(quantiles), 0, atol=2e-3)
    assert (slope(quantiles + 0.1) > 0.04).all()


def test_the_two_forms_of_the_policy_gradient_are_equal():
    rng = np.random.default_rng(0)
    phi, theta, advantage = rng.normal(size=(6, 3, 4)), jnp.arange(4.0), rng.normal(size=6)
    action, network = rng.integers(3, size=6), LinearSoftmaxPolicy(jnp.asarray)

    def log_prob(theta):
        return network.apply({"params": {"theta": theta}}, phi).log_prob(action)

    mean_phi = np.einsum("ba,baf->bf", scipy.special.softmax(phi @ theta, axis=1), phi)
    on_paper = advantage @ (phi[np.arange(6), action] - mean_phi)
    of_loss = jax.grad(lambda x: blocks.policy_gradient_loss(log_prob(x), advantage).sum())(theta)
    np.testing.assert_allclose(-of_loss, on_paper, atol=1e-5)
    np.testing.assert_allclose(
        blocks.weighted_scores(log_prob, theta, advantage), on_paper, atol=1e-5
    )


def test_the_cacla_loss_counts_only_positive_errors():
    mean, action = jnp.zeros((3, 2)), jnp.array([[1.0, 2]] * 3)
    np.testing.assert_allclose(blocks.cacla_loss(mean, action, jnp.array([7, 0, -1])), [2.5, 0, 0])


def test_the_deterministic_policy_loss_moves_the_action_and_not_the_critic():
    def loss(action, peak):
        return blocks.deterministic_policy_loss(lambda a: -jnp.square(a - peak).sum(1), action)[0]

    value, (of_action, of_critic) = jax.value_and_grad(loss, (0, 1))(jnp.array([[1.0, 5]]), 3.0)
    assert (value, of_action.tolist(), of_critic) == (8, [[-4, 4]], 0)


def test_only_a_saturated_tanh_is_pulled_back():
    value, slope = jax.value_and_grad(lambda x: blocks.saturation_loss(jnp.tanh(x)))(
        jnp.array([2.9, -4])
    )
    np.testing.assert_allclose([value, *slope], [1, 0, -2], atol=1e-3)
