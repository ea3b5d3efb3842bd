"""Deep deterministic policy gradient (Lillicrap et al. 2016)."""

from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import blocks
from jaxrl.agents.bases import Batch, ReplayActorCritic
from jaxrl.core import Metrics, TrainState, Trajectory, setting
from jaxrl.core.ranges import NON_NEGATIVE, RATE
from jaxrl.envs import Box, Spaces
from jaxrl.networks import DeterministicPolicy

_FIRST_PARAMETER_STD = 0.1


class DDPG(ReplayActorCritic):
    """Deep deterministic policy gradient: a deterministic actor climbs a Q learned from replay."""

    noise: Literal["gaussian", "ou", "parameter"] = setting(
        "gaussian", "explore by independent, Ornstein-Uhlenbeck or parameter-space noise"
    )
    noise_std: float = setting(
        0.2, "how far noise moves an action, with bounds at ±1", NON_NEGATIVE
    )
    ou_theta: float = setting(0.15, "share of Ornstein-Uhlenbeck noise that fades a step", RATE)
    saturation_coef: float = setting(
        0.01, "weight of the loss that keeps the actor's tanh from sticking at ±1", NON_NEGATIVE
    )

    def actor(self, spaces: Spaces) -> nn.Module:
        """The network from features to actions within ±1."""
        assert isinstance(spaces.action, Box)
        bias = not self.is_tabular(spaces)
        return DeterministicPolicy(self.for_actor(self.make_torso()), spaces.action.size, bias=bias)

    def init(self, spaces: Spaces, key: Array) -> tuple[Any, Any]:
        params, learner = super().init(spaces, key)
        if self.noise == "parameter":  # A policy needs it to sample.
            params = params | {"parameter_std": jnp.float32(_FIRST_PARAMETER_STD)}
        return params, learner.replace(target_params=params)

    def mu(self, params: Any, state: TrainState, obs: Any) -> Array:
        """The actions μ(s) under `params`, `[B, dimensions]`."""
        return self.apply(self.actor(state.spaces), params["actor"], state, obs)

    def distribution(self, state: TrainState, carry: Any, obs: Any) -> tuple[Any, Any]:
        return blocks.Gaussian(self.mu(state.params, state, obs), jnp.log(self.noise_std)), carry

    def noise_process(self) -> blocks.NoiseProcess | None:
        return blocks.OrnsteinUhlenbeck(self.ou_theta) if self.noise == "ou" else None

    def initial_carry(self, spaces: Spaces) -> Any:
        if self.noise == "parameter":
            return blocks.HeldKey.start()
        return super().initial_carry(spaces)

    def explore(self, state: TrainState, carry: Any, obs: Any, key: Array) -> tuple[Any, ...]:
        if self.noise != "parameter":
            return super().explore(state, carry, obs, key)

        def perturbed(key: Array, obs: Any) -> Array:
            actor = blocks.perturb(state.params["actor"], key, state.params["parameter_std"])
            return self.mu({"actor": actor}, state, jax.tree.map(lambda leaf: leaf[None], obs))[0]

        keys, carry = carry.next(key)  # One perturbation for each environment and episode.
        return jax.vmap(perturbed)(keys, obs), carry, None

    def target_action(self, state: TrainState, batch: Batch) -> Array:
        """The next actions that the target bootstraps from."""
        return self.mu(state.learner.target_params, state, batch.next_obs)

    def next_value(self, state: TrainState, batch: Batch) -> Array:
        action = self.target_action(state, batch)
        return self.q(state.learner.target_params, state, batch.next_obs, action).min(0)

    def actor_loss(self, params: Any, state: TrainState, batch: Batch) -> tuple[Array, Metrics]:
        first_critic = {"critic": params["critic"][:1]}
        action = self.mu(params, state, batch.obs)
        losses = blocks.deterministic_policy_loss(
            lambda action: self.q(first_critic, state, batch.obs, action)[0], action
        )
        return (losses + self.saturation_coef * blocks.saturation_loss(action)).mean(), {}

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        if self.noise != "parameter":
            return super().update(state, trajectory, key)
        steps, std = trajectory.flat(), state.params["parameter_std"]
        shift = jnp.square(steps.action - self.mu(state.params, state, steps.obs)).mean()
        distance = jnp.sqrt(blocks.mean_over_shards(jax.lax.stop_gradient(shift), state.axis_name))
        # Above 1, noise drowns the weights and can move a saturated action no further.
        std = jnp.clip(blocks.adapt_std(std, distance=distance, goal=self.noise_std), 1e-6, 1.0)
        state = state.replace(params=state.params | {"parameter_std": std})
        state, metrics = super().update(state, trajectory, key)
        return state, metrics | {"parameter_std": std, "noise_distance": distance}
