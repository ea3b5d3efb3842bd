"""The actor-critic whose critic is Q."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import blocks
from jaxrl.agents.bases import ActorCritic, Samples, single_step
from jaxrl.core import Metrics, TrainState, Trajectory, setting
from jaxrl.envs import Box, Discrete, Spaces
from jaxrl.networks import ActionValueNetwork, QNetwork


class QActorCritic(ActorCritic):
    """Q actor-critic: weigh ∇log π by Q(s, a), which SARSA learns."""

    num_envs: int = 16
    rollout_length: int = 4
    learning_rate: float = 3e-4
    subtract_value: bool = setting(True, "weigh by Q(s, a) − V(s) instead")

    action_spaces = (Discrete, Box)

    def critic(self, spaces: Spaces) -> nn.Module:
        """The network to Q(s, ·) for discrete actions, or to Q(s, a) for continuous ones."""
        if isinstance(spaces.action, Discrete):
            return QNetwork(self.make_torso(), spaces.action.n, bias=not self.is_tabular(spaces))
        return ActionValueNetwork(self.make_mlp(self.bias_spread(spaces)), self.make_encoder())

    def init_critic(self, spaces: Spaces, key: Array) -> Any:
        if isinstance(spaces.action, Discrete):
            return super().init_critic(spaces, key)
        action = jnp.zeros((1, *spaces.action.agent_spec.shape), jnp.float32)
        return self.init_network(self.critic(spaces), spaces, key, action)

    def q(self, params: Any, state: TrainState, obs: Any, action: Array) -> Array:
        """Q(s, a) under `params`, `[B]`."""
        if isinstance(state.spaces.action, Discrete):
            return blocks.select(self._all_q(params, state, obs), action)
        return self.apply(self.critic(state.spaces), params["critic"], state, obs, action)

    def value(self, state: TrainState, carry: Any, obs: Any) -> Array:
        return self.q(state.params, state, obs, self.distribution(state, carry, obs)[0].mode())

    def baseline(self, state: TrainState, obs: Any) -> Array:
        """V = Σₐ π·Q, `[B]`. For continuous actions, Q of the mean action stands in for it."""
        if isinstance(state.spaces.action, Box):
            return self.value(state, None, obs)
        probs = self.distribution(state, None, obs)[0].probs()
        return (probs * self._all_q(state.params, state, obs)).sum(-1)

    def batch(self, state: TrainState, trajectory: Trajectory, key: Array) -> Samples:
        """The trajectory as `T·N` samples with SARSA targets."""
        steps = trajectory.flat()
        sampled = self.distribution(state, None, steps.next_obs)[0].sample(key)
        next_action = trajectory.next_action(otherwise=sampled.reshape(trajectory.action.shape))
        target = blocks.td_target(
            steps.reward / self.reward_scale(state),
            self.q(state.params, state, steps.next_obs, next_action.reshape(sampled.shape)),
            terminated=steps.terminated,
            gamma=self.gamma,
        )
        weight = self.q(state.params, state, steps.obs, steps.action)
        if self.subtract_value:
            weight -= self.baseline(state, steps.obs)
        return Samples(steps.obs, steps.action, target, advantage=jax.lax.stop_gradient(weight))

    def critic_loss(self, params: Any, state: TrainState, batch: Samples) -> Array:
        q = self.q(params, state, batch.obs, batch.action)
        return batch.mean(blocks.value_loss(q, batch.target))

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        return single_step(self, state, self.batch(state, trajectory, key))

    def _all_q(self, params: Any, state: TrainState, obs: Any) -> Array:
        return self.apply(self.critic(state.spaces), params["critic"], state, obs)[:, 0]
