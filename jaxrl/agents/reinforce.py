"""REINFORCE (Williams 1992)."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.agents.bases import ActorCritic, Samples, monte_carlo_step
from jaxrl.core import Metrics, TrainState, Trajectory, setting
from jaxrl.envs import Spaces
from jaxrl.errors import UsageError


class Reinforce(ActorCritic):
    """REINFORCE: weigh ∇log π by the return of whole episodes, less a learned baseline."""

    learning_rate: float = 1e-3
    max_grad_norm: float = math.inf  # Clipping would give long episodes less than their weight.
    num_envs: int = 4
    rollout_length: int = 32
    baseline: bool = setting(True, "subtract a learned V(s) from the return")
    discount_steps: bool = setting(False, "weigh step t by γᵗ, for the exact start-state gradient")

    whole_episodes = True

    def init_critic(self, spaces: Spaces, key: Array) -> Any:
        return super().init_critic(spaces, key) if self.baseline else None

    def value(self, state: TrainState, carry: Any, obs: Array) -> Array:
        if not self.baseline:
            raise UsageError(
                "Reinforce without a baseline has no critic, so its policy has no value"
            )
        return super().value(state, carry, obs)

    def loss(self, params: Any, state: TrainState, batch: Samples) -> tuple[Array, Metrics]:
        return (super().loss if self.baseline else self.actor_loss)(params, state, batch)

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        def samples(steps: Trajectory, returns: Array) -> Samples:
            advantage = returns
            if self.baseline:
                advantage -= jax.lax.stop_gradient(self.value(state, None, steps.obs))
            if self.discount_steps:
                assert steps.episode_length is not None
                advantage *= self.gamma ** jnp.maximum(steps.episode_length - 1, 0)
            return Samples(steps.obs, steps.action, returns, advantage)

        return monte_carlo_step(self, state, trajectory, samples)
