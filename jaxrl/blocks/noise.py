"""Exploration noise that is correlated in time, for continuous actions.

A process gives each of `N` environments noise that is standard normal at every single step, so a
policy's σ and its log-probabilities mean the same as with independent noise.
"""

from typing import Any, Protocol, Self, TypeVar

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from jaxrl.blocks.distributions import Gaussian, Noise
from jaxrl.errors import UsageError

Tree = TypeVar("Tree")


class NoiseProcess(Protocol):
    """What `Agent.noise_process` returns."""

    def start(self, dimensions: int) -> Any:
        """One environment's carry at the start of an episode."""

    def draw(self, carry: Any, policy: Any, key: Array) -> tuple[Noise, Any]:
        """Noise `[N, dimensions]` for `policy.sample`, and the next carries `[N, ...]`."""


class OrnsteinUhlenbeck(struct.PyTreeNode):
    """x′ = (1 − θ)·x + √(1 − (1 − θ)²)·ε, from a standard normal start. θ = 1 is independent."""

    theta: Any

    def start(self, dimensions: int) -> tuple[Array, Array]:
        """One environment's first carry: x `[dimensions]`, and that none has been drawn."""
        return jnp.zeros(dimensions, jnp.float32), jnp.bool_(False)

    def draw(self, carry: Any, policy: Any, key: Array) -> tuple[Noise, Any]:
        """Noise `[N, dimensions]`, and the next carries `[N, ...]`."""
        last, started = carry
        kept = jnp.where(started[:, None], 1 - self.theta, 0.0)
        noise = kept * last + jnp.sqrt(1 - kept**2) * jax.random.normal(key, last.shape, last.dtype)
        return Noise(noise), (noise, jnp.ones_like(started))


class HeldKey(struct.PyTreeNode):
    """A key that an environment keeps for some steps, so that it draws the same noise again.

    `data` is `[N, 2]`, and `age` `[N]` counts steps.
    """

    data: Array
    age: Array

    @classmethod
    def start(cls) -> Self:
        """One that is renewed on its first step."""
        return cls(jnp.zeros(2, jnp.uint32), jnp.int32(0))

    def next(self, key: Array, hold: ArrayLike = jnp.inf) -> tuple[Array, Self]:
        """This step's keys `[N]`, each renewed from `key` after `hold` steps, and the carries."""
        renew = (self.age == 0) | (self.age >= hold)
        fresh = jax.random.bits(key, self.data.shape, jnp.uint32)
        held = type(self)(
            jnp.where(renew[:, None], fresh, self.data), jnp.where(renew, 1, self.age + 1)
        )
        return jax.random.wrap_key_data(held.data, impl="threefry2x32"), held


class StateDependentNoise(struct.PyTreeNode):
    """gSDE: noise Wφ(s), with a normal W that is kept for `hold` steps (Raffin et al. 2021).

    φ is the policy's last hidden layer and a constant, scaled to length 1.
    """

    hold: Any

    def start(self, dimensions: int) -> HeldKey:
        """One environment's first carry: the key of W."""
        return HeldKey.start()

    def draw(self, carry: HeldKey, policy: Gaussian, key: Array) -> tuple[Noise, HeldKey]:
        """Noise `[N, dimensions]`, and the next carries `[N, ...]`."""
        if getattr(policy, "features", None) is None:
            raise UsageError("gsde needs a Gaussian policy that gives its features")
        features = jnp.pad(policy.features, ((0, 0), (0, 1)), constant_values=1.0)
        features /= jnp.linalg.norm(features, axis=1, keepdims=True)
        keys, carry = carry.next(key, self.hold)
        shape = (policy.mean.shape[1], features.shape[1])
        weights = jax.vmap(lambda key: jax.random.normal(key, shape, jnp.float32))(keys)
        return Noise((weights * features[:, None]).sum(-1)), carry


def perturb(params: Tree, key: Array, std: ArrayLike) -> Tree:
    """`params` with independent normal noise on every number (Plappert et al. 2018)."""
    flat, unflatten = ravel_pytree(params)
    return unflatten(flat + std * jax.random.normal(key, flat.shape, flat.dtype))


def adapt_std(std: Array, *, distance: Array, goal: ArrayLike, factor: float = 1.01) -> Array:
    """The next scalar `std` of parameter noise: larger if actions moved by less than `goal`."""
    return jnp.where(distance < goal, std * factor, std / factor)
