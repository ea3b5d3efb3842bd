"""Ways to explore, and the schedule that fades them."""

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxrl.blocks.distributions import RULED_OUT, Categorical, Noise


class EpsilonGreedy(struct.PyTreeNode):
    """The best action of `q` `[..., actions]`, or with probability ε any that is not ruled out."""

    q: Array
    epsilon: Array | float

    def sample(self, key: Array | Noise) -> Array:
        """A random action, `[...]`."""
        return self._categorical().sample(key)

    def mode(self) -> Array:
        """The greedy action, `[...]`."""
        return jnp.argmax(self.q, axis=-1)

    def log_prob(self, action: Array) -> Array:
        """log π(`action`) in nats, `[...]`."""
        return self._categorical().log_prob(action)

    def entropy(self) -> Array:
        """In nats, `[...]`."""
        return self._categorical().entropy()

    def probs(self) -> Array:
        """π(a) `[..., actions]`. Tied best actions share the greedy probability."""
        # XLA may compute q twice and round differently, so that no entry equals the maximum.
        first = jax.nn.one_hot(self.mode(), self.q.shape[-1], dtype=bool)
        best = first | (self.q == self.q.max(-1, keepdims=True))
        greedy = best / best.sum(-1, keepdims=True)
        allowed = first | (self.q > RULED_OUT / 2)
        uniform = allowed / allowed.sum(-1, keepdims=True)
        return (1.0 - self.epsilon) * greedy + self.epsilon * uniform

    def _categorical(self) -> Categorical:
        return Categorical(jnp.log(self.probs()))


def linear_schedule(
    progress: Array | float,
    *,
    start: Array | float,
    end: Array | float,
    fraction: Array | float = 1.0,
) -> Array:
    """`start` at `progress` 0, moving in a line to `end` at `progress` = `fraction`, then `end`."""
    underway = jnp.less(progress, fraction)
    share = jnp.divide(progress, jnp.where(underway, fraction, 1.0))
    return jnp.where(underway, start + share * (end - start), end)
