"""Proximal policy optimisation (Schulman et al. 2017)."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import blocks
from jaxrl.agents.a2c import A2C
from jaxrl.agents.bases import Samples, check_minibatches, minibatch_steps
from jaxrl.core import Metrics, TrainState, Trajectory, setting
from jaxrl.core.ranges import COUNT, LIMIT


class PPO(A2C):
    """Proximal policy optimisation: epochs of minibatches on a clipped surrogate, with GAE."""

    num_envs: int = 8
    rollout_length: int = 128
    critic_rate_ratio: float = 1.0
    normalize_advantages: bool = True
    epochs: int = setting(4, "passes over each rollout", COUNT)
    minibatches: int = setting(8, "gradient steps in each pass", COUNT)
    clip: float = setting(0.2, "how far the probability ratio may move from 1", LIMIT)
    value_clip: float = setting(math.inf, "how far a value may move; inf for no limit", LIMIT)

    def validate(self) -> None:
        check_minibatches(self)
        self.check_batches("minibatches", self.minibatches)
        super().validate()

    def extras(self, distribution: blocks.Distribution, action: Array) -> Array:
        return distribution.log_prob(action)

    def batch(self, state: TrainState, trajectory: Trajectory) -> Samples:
        batch, log_prob = super().batch(state, trajectory), trajectory.flat().extras
        if log_prob is None:  # A trajectory from elsewhere counts as the present policy's.
            log_prob = self.distribution(state, None, batch.obs)[0].log_prob(batch.action)
        return batch.replace(log_prob=jax.lax.stop_gradient(log_prob))

    def policy_terms(self, policy: Any, state: TrainState, batch: Samples) -> Metrics:
        log_ratio = policy.log_prob(batch.action) - batch.log_prob
        ratio = jnp.exp(log_ratio)
        return {
            "policy_loss": blocks.clipped_surrogate_loss(ratio, batch.advantage, clip=self.clip),
            "approx_kl": ratio - 1.0 - log_ratio,
            "clip_fraction": (jnp.abs(ratio - 1.0) > self.clip).astype(jnp.float32),
        }

    def critic_loss(self, params: Any, state: TrainState, batch: Samples) -> Array:
        return blocks.clipped_value_loss(
            self.value(state.replace(params=params), None, batch.obs),
            batch.target,
            old_value=batch.target - batch.advantage,
            clip=self.value_clip,
        ).mean()

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        return minibatch_steps(self, state, self.batch(state, trajectory), key)
