"""What DDPG, TD3 and SAC share: critics Q(s, a) that learn from replay, and soft targets."""

from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxrl import blocks
from jaxrl.agents.bases.replay_agent import Batch, Memory, ReplayAgent
from jaxrl.agents.bases.with_critic import WithCritic
from jaxrl.core import Activation, Metrics, TrainState, setting
from jaxrl.core.ranges import RATE
from jaxrl.envs import Box, Space, Spaces
from jaxrl.networks import ActionValueNetwork


class Learner(struct.PyTreeNode):
    """What is kept beside the parameters. Only critics have targets, unless an agent adds more."""

    actor_opt_state: Any
    critic_opt_state: Any
    target_params: Any
    memory: Memory
    steps_since_actor: Array | None = None


class ReplayActorCritic(WithCritic, ReplayAgent):
    """An actor that climbs Q. A subclass writes `actor`, `next_value` and `actor_loss`."""

    learning_rate: float = 1e-3
    anneal_learning_rate: bool = True
    num_envs: int = 4
    normalize_observations: bool = True
    normalize_rewards: bool = True
    activation: Activation = "relu"
    tau: float = setting(0.02, "rate of the soft targets, per step of the actor", RATE)

    action_spaces = (Box,)
    critics: ClassVar[int] = 1

    def actor(self, spaces: Spaces) -> nn.Module:
        """The policy's network."""
        raise NotImplementedError

    def next_value(self, state: TrainState, batch: Batch) -> Array:
        """What the critics' target bootstraps from, `[B]`."""
        raise NotImplementedError

    def actor_loss(self, params: Any, state: TrainState, batch: Batch) -> tuple[Array, Metrics]:
        """The actor's loss on one batch, and its diagnostics."""
        raise NotImplementedError

    @classmethod
    def fits(cls, space: Space) -> bool:
        return isinstance(space, Box) and space.bounded

    def critic(self, spaces: Spaces) -> nn.Module:
        """The network from features and actions to Q."""
        return ActionValueNetwork(self.make_mlp(), self.make_encoder())

    def init_actor(self, spaces: Spaces, key: Array) -> Any:
        """The first `params["actor"]`."""
        return self.init_network(self.actor(spaces), spaces, key)

    def init(self, spaces: Spaces, key: Array) -> tuple[Any, Learner]:
        actor_key, *critic_keys = jax.random.split(key, 1 + self.critics)
        action = jnp.zeros((1, *spaces.action.agent_spec.shape), jnp.float32)
        critics = [self.init_network(self.critic(spaces), spaces, k, action) for k in critic_keys]
        actor, critic = {"actor": self.init_actor(spaces, actor_key)}, {"critic": critics}
        return actor | critic, Learner(
            actor_opt_state=self.init_optimizer(actor),
            critic_opt_state=self.init_optimizer(critic),
            target_params=critic,
            memory=self.empty_memory(spaces),
        )

    def q(self, params: Any, state: TrainState, obs: Any, action: Array) -> Array:
        """Each critic's Q(s, a) under `params`, `[critics, B]`."""
        network = self.critic(state.spaces)
        return jnp.stack([self.apply(network, one, state, obs, action) for one in params["critic"]])

    def value(self, state: TrainState, carry: Any, obs: Any) -> Array:
        greedy = self.distribution(state, carry, obs)[0].mode()
        return self.q(state.params, state, obs, greedy).min(0)

    def explore(self, state: TrainState, carry: Any, obs: Any, key: Array) -> tuple[Any, ...]:
        """`act`, but for the uniform actions of the warm-up."""
        return super().act(state, carry, obs, key)

    def act(self, state: TrainState, carry: Any, obs: Any, key: Any) -> tuple[Array, Any, Any]:
        if carry is not None:  # Noise that is correlated in time gets further than uniform noise.
            return self.explore(state, carry, obs, key)
        explore_key, uniform_key = jax.random.split(key)
        action, carry, extras = self.explore(state, carry, obs, explore_key)
        uniform = jax.random.uniform(uniform_key, action.shape, action.dtype, -1, 1)
        warm = state.clock.reaches(self.warmup_steps, within=0)
        return jnp.where(warm, action, uniform), carry, extras

    def loss(self, params: Any, state: TrainState, batch: Batch) -> tuple[Array, Metrics]:
        """The critics' loss on one batch, its diagnostics, and each sample's `td_error`."""
        target = blocks.td_target(
            batch.reward,
            self.next_value(state, batch),
            terminated=batch.terminated,
            gamma=batch.discount,
        )
        q = self.q(params, state, batch.obs, jnp.clip(batch.action, -1, 1))
        losses = blocks.value_loss(q, jnp.broadcast_to(target, q.shape)).sum(0)
        return (batch.weight * losses).mean(), {"q": q.mean(), "td_error": target - q.mean(0)}

    def learn(self, state: TrainState, batch: Batch) -> tuple[TrainState, Metrics]:
        state, metrics = self._step("critic", self.loss, state, batch)
        state, actor_metrics = self.improve_actor(state, batch)
        return state, metrics | actor_metrics

    def improve_actor(self, state: TrainState, batch: Batch) -> tuple[TrainState, Metrics]:
        """One step of the actor, and one of the targets."""
        state, metrics = self._step("actor", self.actor_loss, state, batch)
        metrics["actor_loss"], metrics["actor_grad_norm"] = map(metrics.pop, ("loss", "grad_norm"))
        targets = state.learner.target_params
        target_params = blocks.soft_update(
            targets, {part: state.params[part] for part in targets}, self.tau
        )
        return state.replace(learner=state.learner.replace(target_params=target_params)), metrics

    def _step(
        self, part: str, loss: Any, state: TrainState, batch: Batch
    ) -> tuple[TrainState, Metrics]:
        learned, opt_state, metrics = self.gradient_step(
            state,
            lambda learned: loss(state.params | learned, state, batch),
            {part: state.params[part]},
            getattr(state.learner, f"{part}_opt_state"),
        )
        learner = state.learner.replace(**{f"{part}_opt_state": opt_state})
        return state.replace(params=state.params | learned, learner=learner), metrics
