"""Proximal policy optimisation (Schulman et al. 2017)."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxrl import blocks
from jaxrl.core import Agent, Metrics, TrainState, Trajectory, setting
from jaxrl.core.ranges import COUNT, LIMIT, NON_NEGATIVE, POSITIVE, UNIT
from jaxrl.envs import Discrete, Spaces
from jaxrl.errors import UsageError
from jaxrl.networks import GaussianPolicy, SoftmaxPolicy, ValueNetwork


class Batch(struct.PyTreeNode):
    """Samples `[B, ...]` for `PPO.loss`. `log_prob` and `value` date from before the update."""

    obs: Array
    action: Array
    log_prob: Array
    value: Array
    advantage: Array


class PPO(Agent):
    """Proximal policy optimisation: epochs of minibatches on a clipped surrogate, with GAE."""

    learning_rate: float = 1e-3
    anneal_learning_rate: bool = True
    max_grad_norm: float = 0.5
    rollout_length: int = 128
    normalize_observations: bool = True
    normalize_rewards: bool = True
    epochs: int = setting(4, "passes over each rollout", COUNT)
    minibatches: int = setting(8, "gradient steps in each pass", COUNT)
    gae_lambda: float = setting(0.95, "λ of the generalised advantage", UNIT)
    clip: float = setting(0.2, "how far the probability ratio may move from 1", LIMIT)
    value_clip: float = setting(math.inf, "how far a value may move; inf for no limit", LIMIT)
    value_coef: float = setting(0.5, "weight of the value loss", NON_NEGATIVE)
    entropy_coef: float = setting(0.0, "weight of the entropy bonus", NON_NEGATIVE)
    normalize_advantages: bool = setting(True, "standardise the advantages in each minibatch")
    initial_std: float = setting(1.0, "first σ of continuous actions, with bounds at ±1", POSITIVE)

    def validate(self) -> None:
        super().validate()
        samples = f"num_envs × rollout_length = {self.steps_per_rollout}"
        if self.steps_per_rollout % self.minibatches:
            raise UsageError(f"minibatches must divide {samples}, got {self.minibatches}")
        if self.normalize_advantages and self.minibatches == self.steps_per_rollout:
            raise UsageError(
                f"minibatches must be at most half of {samples} with normalize_advantages, "
                f"got {self.minibatches}: a lone advantage normalises to 0"
            )

    def actor(self, spaces: Spaces) -> nn.Module:
        """The network from features to a distribution over actions."""
        if isinstance(spaces.action, Discrete):
            return SoftmaxPolicy(self.make_torso(), spaces.action.n)
        return GaussianPolicy(self.make_torso(), spaces.action.size, self.initial_std)

    def critic(self, spaces: Spaces) -> nn.Module:
        """The network from features to V."""
        return ValueNetwork(self.make_torso())

    def init(self, spaces: Spaces, key: Array) -> tuple[Any, Any]:
        actor_key, critic_key = jax.random.split(key)
        params = {
            "actor": self.init_network(self.actor(spaces), spaces, actor_key),
            "critic": self.init_network(self.critic(spaces), spaces, critic_key),
        }
        return params, self.init_optimizer(params)

    def distribution(self, state: TrainState, carry: Any, obs: Array) -> tuple[Any, Any]:
        return self.apply(self.actor(state.spaces), state.params["actor"], state, obs), carry

    def value(self, state: TrainState, carry: Any, obs: Array) -> Array:
        return self.apply(self.critic(state.spaces), state.params["critic"], state, obs)

    def extras(self, distribution: blocks.Distribution, action: Array) -> Array:
        return distribution.log_prob(action)

    def batch(self, state: TrainState, trajectory: Trajectory) -> Batch:
        """The trajectory as `T·N` samples with their advantages."""
        shape, flat = trajectory.reward.shape, trajectory.flat()
        value = jax.lax.stop_gradient(self.value(state, None, flat.obs))
        advantage = blocks.gae(
            trajectory.reward / self.reward_scale(state),
            value=value.reshape(shape),
            next_value=self.value(state, None, flat.next_obs).reshape(shape),
            terminated=trajectory.terminated,
            truncated=trajectory.truncated,
            gamma=self.gamma,
            lambda_=self.gae_lambda,
        )
        log_prob = flat.extras
        if log_prob is None:  # A trajectory from elsewhere counts as the present policy's.
            log_prob = self.distribution(state, None, flat.obs)[0].log_prob(flat.action)
        log_prob = jax.lax.stop_gradient(log_prob)
        return Batch(flat.obs, flat.action, log_prob, value, advantage.ravel())

    def loss(self, params: Any, state: TrainState, batch: Batch) -> tuple[Array, Metrics]:
        """The loss of `params` on one minibatch, and its diagnostics."""
        state = state.replace(params=params)
        policy, _ = self.distribution(state, None, batch.obs)
        log_ratio = policy.log_prob(batch.action) - batch.log_prob
        ratio = jnp.exp(log_ratio)
        advantage = batch.advantage
        if self.normalize_advantages:
            moments = blocks.Moments.of(advantage, axis_name=state.axis_name)
            advantage = moments.standardize(advantage)
        terms = {
            "policy_loss": blocks.clipped_surrogate_loss(ratio, advantage, clip=self.clip),
            "value_loss": blocks.clipped_value_loss(
                self.value(state, None, batch.obs),
                batch.value + batch.advantage,
                old_value=batch.value,
                clip=self.value_clip,
            ),
            "entropy": policy.entropy(),
            "approx_kl": ratio - 1.0 - log_ratio,
            "clip_fraction": (jnp.abs(ratio - 1.0) > self.clip).astype(jnp.float32),
        }
        means = jax.tree.map(jnp.mean, terms)
        loss = means["policy_loss"] + self.value_coef * means["value_loss"]
        return loss - self.entropy_coef * means["entropy"], means

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        batch, size = self.batch(state, trajectory), trajectory.reward.size
        if size % self.minibatches:
            raise UsageError(f"minibatches must divide the trajectory's {size} steps")
        order = blocks.permutations(key, self.epochs, size).reshape(-1, size // self.minibatches)

        def learn(learning: tuple[Any, Any], rows: Array) -> tuple[Any, Metrics]:
            minibatch = jax.tree.map(lambda x: x.at[rows].get(mode="promise_in_bounds"), batch)
            params, opt_state, metrics = self.gradient_step(
                state, lambda params: self.loss(params, state, minibatch), *learning
            )
            return (params, opt_state), metrics

        (params, opt_state), metrics = jax.lax.scan(learn, (state.params, state.learner), order)
        return state.replace(params=params, learner=opt_state), {
            **jax.tree.map(jnp.mean, metrics),
            "learning_rate": self.current_learning_rate(state),
            "gradient_steps": jnp.int32(len(order)),
        }
