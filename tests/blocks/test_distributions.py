import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
import scipy.stats

from jaxrl import blocks
from jaxrl.envs import Box, Discrete

KEY, DRAWS = jax.random.key(0), 20_000
key_or_noise = pytest.mark.parametrize("ahead", [False, True])


def test_categorical_agrees_with_scipy():
    logits = np.float32([[1, -2, 0.5], [0, -np.inf, 3]])
    probs, policy = scipy.special.softmax(logits, axis=1), blocks.Categorical(jnp.array(logits))
    np.testing.assert_allclose(
        policy.log_prob(jnp.array([1, 2])), np.log(probs[[0, 1], [1, 2]]), 1e-5
    )
    np.testing.assert_allclose(policy.entropy(), scipy.stats.entropy(probs, axis=1), 1e-5)
    np.testing.assert_array_equal(policy.mode(), [0, 2])
    assert jnp.isfinite(jax.grad(lambda p: p.entropy().sum())(policy).logits).all()


def test_gaussian_agrees_with_scipy():
    mean, std, action = np.float32([[1, -2], [0.5, 3], [0.3, 4]])
    policy = blocks.Gaussian(jnp.array([mean]), jnp.log(std))
    reference = scipy.stats.multivariate_normal(mean, np.diag(std**2))
    np.testing.assert_allclose(policy.log_prob(action[None]), [reference.logpdf(action)], 1e-5)
    np.testing.assert_allclose(policy.entropy(), [reference.entropy()], 1e-5)


@key_or_noise
def test_gaussian_samples(ahead):
    policy = blocks.Gaussian(jnp.full((DRAWS, 1), 2.0), jnp.log(3.0))
    samples = policy.sample(Box((1,)).noise(KEY, (DRAWS,)) if ahead else KEY)
    assert scipy.stats.kstest(samples[:, 0], scipy.stats.norm(2, 3).cdf).pvalue > 0.001


@key_or_noise
@pytest.mark.parametrize(
    ("make", "probs"),
    [
        (lambda x: blocks.Categorical(jnp.log(x)), [0.2, 0.4, 0.4]),
        (lambda x: blocks.EpsilonGreedy(-x, 0.3), [0.8, 0.1, 0.1]),
        (lambda x: blocks.EpsilonGreedy(x, 0.3), [0.1, 0.45, 0.45]),
    ],
)
def test_discrete_samples(make, probs, ahead):
    policy = make(jnp.tile(jnp.array([1.0, 2, 2]), (DRAWS, 1)))
    samples = policy.sample(Discrete(3).noise(KEY, (DRAWS,)) if ahead else KEY)
    assert scipy.stats.chisquare(np.bincount(samples), DRAWS * np.array(probs)).pvalue > 0.001
    np.testing.assert_allclose(policy.log_prob(samples), np.log(probs)[samples], 1e-5)


def test_epsilon_zero_is_greedy_and_epsilon_one_keeps_its_mode():
    q = jnp.tile(jnp.array([0.0, 1.0]), (1000, 1))
    assert blocks.EpsilonGreedy(q, 0.0).sample(KEY).all()
    assert blocks.EpsilonGreedy(q, 1.0).mode().all()


@pytest.mark.parametrize(
    ("progress", "fraction", "expected"),
    [(0, 0.5, 1), (0.25, 0.5, 0.6), (0.9, 0.5, 0.2), (0, 0, 0.2)],
)
def test_linear_schedule(progress, fraction, expected):
    value = blocks.linear_schedule(progress, start=1.0, end=0.2, fraction=fraction)
    assert value == pytest.approx(expected)


def test_kl_divergences_agree_with_scipy():
    old, new = np.float32([[1, -np.inf, 0.5], [0, 2, 3]])
    expected = scipy.stats.entropy(scipy.special.softmax(old), scipy.special.softmax(new))
    assert blocks.Categorical(old).kl(blocks.Categorical(new)) == pytest.approx(expected, rel=1e-5)
    p, q = scipy.stats.norm(1, 0.5), scipy.stats.norm(-1, 2)
    old, new = (blocks.Gaussian(jnp.array([x.mean()]), jnp.log(x.std())) for x in (p, q))
    assert old.kl(new) == pytest.approx(p.expect(lambda x: p.logpdf(x) - q.logpdf(x)), rel=1e-5)


def test_a_squashed_gaussian_is_exact_far_out_and_finite_at_the_bounds():
    policy = blocks.SquashedGaussian(jnp.zeros(1), jnp.zeros(1))
    value, slope = jax.value_and_grad(policy.log_prob_before_tanh)(jnp.array([10.0]))
    assert value == pytest.approx(-32.305, abs=1e-3) and slope == pytest.approx(-8)
    action, log_prob = policy.sample_with_log_prob(blocks.Noise(jnp.array([10.0])))
    assert action == pytest.approx(1) and log_prob == value and np.isfinite(policy.log_prob(action))


def test_a_squashed_gaussian_is_a_density_with_its_entropy_and_samples():
    policy = blocks.SquashedGaussian(jnp.array([0.4]), jnp.log(jnp.array([0.6])))
    grid = np.linspace(-1, 1, 4001, dtype=np.float32)
    log_density = jax.vmap(policy.log_prob)(grid[:, None])
    assert np.trapezoid(np.exp(log_density), grid) == pytest.approx(1, abs=1e-4)
    entropy = -np.trapezoid(np.exp(log_density) * log_density, grid)
    assert policy.entropy() == pytest.approx(entropy, abs=1e-4)
    samples = jax.vmap(policy.sample)(jax.random.split(KEY, DRAWS))[:, 0]
    assert scipy.stats.kstest(np.arctanh(samples), scipy.stats.norm(0.4, 0.6).cdf).pvalue > 0.01
    assert policy.mode() == pytest.approx(np.tanh(0.4))
