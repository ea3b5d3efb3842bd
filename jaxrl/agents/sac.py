"""Soft actor-critic (Haarnoja et al. 2018)."""

import functools
import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import blocks
from jaxrl.agents.bases import Batch, ReplayActorCritic, WithGsde
from jaxrl.core import Metrics, TrainState, setting
from jaxrl.core.ranges import NON_NEGATIVE, Range
from jaxrl.envs import Box, Spaces
from jaxrl.networks import GaussianPolicy


class SAC(WithGsde, ReplayActorCritic):
    """Soft actor-critic: maximise return plus entropy, with a squashed Gaussian and two critics."""

    temperature: float = setting(
        0.01, "weight of the entropy, in scaled rewards; its start, if learned", NON_NEGATIVE
    )
    learn_temperature: bool = setting(True, "move the temperature to meet target_entropy")
    target_entropy: float = setting(
        -1.0, "nats per action dimension", Range(high=math.log(2), ends="()")
    )

    critics = 2

    def actor(self, spaces: Spaces) -> nn.Module:
        """The network from features to a `SquashedGaussian`."""
        assert isinstance(spaces.action, Box)
        torso, bias = self.for_actor(self.make_torso()), not self.is_tabular(spaces)
        return GaussianPolicy(torso, spaces.action.size, std_kind="state", squash=True, bias=bias)

    def init_actor(self, spaces: Spaces, key: Array) -> Any:
        return {"policy": super().init_actor(spaces, key), "log_temperature_factor": jnp.float32(0)}

    def distribution(self, state: TrainState, carry: Any, obs: Any) -> tuple[Any, Any]:
        params = state.params["actor"]["policy"]
        return self.apply(self.actor(state.spaces), params, state, obs), carry

    def learning_noise(self, spaces: Spaces, key: Array) -> dict[str, blocks.Noise]:
        noise = spaces.action.noise(key, (2, self.updates_per_rollout, self.batch_size)).values
        return {"target": blocks.Noise(noise[0]), "actor": blocks.Noise(noise[1])}

    def alpha(self, state: TrainState) -> Any:
        """The present temperature."""
        log_factor = jax.lax.stop_gradient(state.params["actor"]["log_temperature_factor"])
        # A target that cannot be met, as at a temperature of 0, would make the factor overflow.
        factor = jnp.exp(jnp.minimum(log_factor, 20.0))
        return self.temperature * (factor if self.learn_temperature else 1)

    def next_value(self, state: TrainState, batch: Batch) -> Array:
        policy, _ = self.distribution(state, None, batch.next_obs)
        action, log_prob = policy.sample_with_log_prob(batch.noise["target"])
        q = self.q(state.learner.target_params, state, batch.next_obs, action).min(0)
        return q - self.alpha(state) * log_prob

    def actor_loss(self, params: Any, state: TrainState, batch: Batch) -> tuple[Array, Metrics]:
        """α·log π − Q, plus the loss that moves α."""
        policy, _ = self.distribution(state.replace(params=params), None, batch.obs)
        action, log_prob = policy.sample_with_log_prob(batch.noise["actor"])
        entropy, alpha = -log_prob.mean(), self.alpha(state)
        # The gradient of `min` tests floats for equality, and is lost if XLA rounds a copy apart.
        each_q = self.q(params, state, batch.obs, action)
        q = functools.reduce(lambda left, right: jnp.where(left < right, left, right), each_q)
        loss = -alpha * entropy - q.mean()
        if self.learn_temperature:
            surplus = jax.lax.stop_gradient(entropy) / action.shape[-1] - self.target_entropy
            loss += params["actor"]["log_temperature_factor"] * surplus
        return loss, {"entropy": entropy, "temperature": alpha}
