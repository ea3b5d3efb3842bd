"""Twin delayed DDPG (Fujimoto et al. 2018)."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import blocks
from jaxrl.agents.bases import Batch
from jaxrl.agents.ddpg import DDPG
from jaxrl.core import Metrics, TrainState, setting
from jaxrl.core.ranges import NON_NEGATIVE, PERIOD
from jaxrl.envs import Spaces


class TD3(DDPG):
    """Twin delayed DDPG: the smaller of two critics, a smoothed target and a slower actor."""

    target_noise: float = setting(0.2, "σ of the noise on the target's action", NON_NEGATIVE)
    target_noise_clip: float = setting(0.5, "bound on the size of that noise", NON_NEGATIVE)
    actor_delay: float = setting(2, "steps of the critics for each one of the actor", PERIOD)

    critics = 2

    def init(self, spaces: Spaces, key: Array) -> tuple[Any, Any]:
        params, learner = super().init(spaces, key)
        return params, learner.replace(steps_since_actor=jnp.int32(0))

    def learning_noise(self, spaces: Spaces, key: Array) -> blocks.Noise:
        return spaces.action.noise(key, (self.updates_per_rollout, self.batch_size))

    def target_action(self, state: TrainState, batch: Batch) -> Array:
        limit = self.target_noise_clip
        noise = jnp.clip(self.target_noise * batch.noise.values, -limit, limit)
        return jnp.clip(super().target_action(state, batch) + noise, -1, 1)

    def improve_actor(self, state: TrainState, batch: Batch) -> tuple[TrainState, Metrics]:
        waited = state.learner.steps_since_actor + 1
        due, improve = waited >= self.actor_delay, super().improve_actor
        kept = (state.params, state.learner)

        def improved_if_due() -> tuple[Any, Any]:
            new, _ = improve(state, batch)
            return blocks.where(due, (new.params, new.learner), kept)

        params, learner = jax.lax.cond(blocks.any_in_batch(due), improved_if_due, lambda: kept)
        learner = learner.replace(steps_since_actor=jnp.where(due, 0, waited))
        return state.replace(params=params, learner=learner), {}
