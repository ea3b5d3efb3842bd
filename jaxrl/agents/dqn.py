"""Deep Q-learning (Mnih et al. 2015) and its usual extensions."""

import math
from typing import Any, Literal

import flax.linen as nn
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxrl import blocks
from jaxrl.agents.replay_agent import Batch, Memory, ReplayAgent
from jaxrl.core import Activation, Metrics, TrainState, Trajectory, setting
from jaxrl.core.ranges import COUNT, LIMIT, NON_NEGATIVE, PERIOD, UNIT, Range
from jaxrl.envs import Discrete, Spaces
from jaxrl.networks import QNetwork


class Learner(struct.PyTreeNode):
    """What DQN keeps beside its parameters."""

    opt_state: Any
    target_params: Any
    memory: Memory


class DQN(ReplayAgent):
    """Deep Q-learning: TD from replay, with a target network and ε-greedy exploration."""

    learning_rate: float = 1e-3
    anneal_learning_rate: bool = True
    normalize_observations: bool = True
    normalize_rewards: bool = True
    activation: Activation = "relu"
    epsilon_start: float = setting(1.0, "first chance of a random action", UNIT)
    epsilon_end: float = setting(0.05, "last chance of a random action", UNIT)
    epsilon_fraction: float = setting(0.2, "share of the budget over which ε falls", UNIT)
    target: Literal["periodic", "soft", "none"] = setting("periodic", "kind of target network")
    target_period: float = setting(500, "steps between copies to a periodic target", PERIOD)
    tau: float = setting(0.005, "rate of a soft target, per gradient step", Range(0, 1, "(]"))
    double: bool = setting(True, "let the online network choose the next action")
    dueling: bool = setting(False, "learn Q as V plus centred advantages")
    quantiles: int = setting(1, "quantiles of the return to learn; 1 learns its mean", COUNT)
    quantile_kappa: float = setting(1.0, "κ of the quantile loss; 0 for pinball", NON_NEGATIVE)
    huber_delta: float = setting(math.inf, "where the loss turns linear; inf for squared", LIMIT)

    action_spaces = (Discrete,)

    def network(self, spaces: Spaces) -> nn.Module:
        """The network from features to `[B, quantiles, actions]`."""
        assert isinstance(spaces.action, Discrete)
        return QNetwork(self.make_torso(), spaces.action.n, self.quantiles, self.dueling)

    def init(self, spaces: Spaces, key: Array) -> tuple[Any, Learner]:
        params = self.init_network(self.network(spaces), spaces, key)
        return params, Learner(self.init_optimizer(params), params, self.empty_memory(spaces))

    def q(self, params: Any, state: TrainState, obs: Array) -> Array:
        """The quantiles of Q(s, ·) under `params`, `[B, quantiles, actions]`."""
        return self.apply(self.network(state.spaces), params, state, obs)

    def epsilon(self, state: TrainState) -> Array:
        """The present chance of a random action."""
        return blocks.linear_schedule(
            state.clock.progress,
            start=self.epsilon_start,
            end=self.epsilon_end,
            fraction=self.epsilon_fraction,
        )

    def distribution(self, state: TrainState, carry: Any, obs: Array) -> tuple[Any, Any]:
        q = self.q(state.params, state, obs).mean(1)
        return blocks.EpsilonGreedy(q, self.epsilon(state)), carry

    def value(self, state: TrainState, carry: Any, obs: Array) -> Array:
        return self.q(state.params, state, obs).mean(1).max(-1)

    def loss(self, params: Any, state: TrainState, batch: Batch) -> tuple[Array, Metrics]:
        """The loss of `params` on one batch, its diagnostics, and each sample's `td_error`."""
        target_params = params if self.target == "none" else state.learner.target_params
        next_q = self.q(target_params, state, batch.next_obs)
        chooser = self.q(params, state, batch.next_obs) if self.double else next_q
        target = blocks.td_target(
            batch.reward[:, None],
            blocks.select(next_q, chooser.mean(1, keepdims=True).argmax(-1)),
            terminated=batch.terminated[:, None],
            gamma=batch.discount[:, None],
        )
        q = blocks.select(self.q(params, state, batch.obs), batch.action[:, None])
        if self.quantiles > 1:
            losses = blocks.quantile_loss(q, target, kappa=self.quantile_kappa)
        else:
            losses = blocks.value_loss(q, target, huber_delta=self.huber_delta)[:, 0]
        return (batch.weight * losses).mean(), {"q": q.mean(), "td_error": (target - q).mean(1)}

    def learn(self, state: TrainState, batch: Batch) -> tuple[TrainState, Metrics]:
        params, opt_state, metrics = self.gradient_step(
            state,
            lambda params: self.loss(params, state, batch),
            state.params,
            state.learner.opt_state,
        )
        learner = state.learner.replace(opt_state=opt_state)
        if self.target != "periodic":
            tau = self.tau if self.target == "soft" else 1.0
            target_params = blocks.soft_update(learner.target_params, params, tau)
            learner = learner.replace(target_params=target_params)
        return state.replace(params=params, learner=learner), metrics

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        state, metrics = super().update(state, trajectory, key)
        metrics["epsilon"] = self.epsilon(state)
        if self.target == "periodic":
            due = state.clock.ticks(self.target_period, within=state.steps_in(trajectory))
            target_params = blocks.where(due, state.params, state.learner.target_params)
            state = state.replace(learner=state.learner.replace(target_params=target_params))
            metrics["target_syncs"] = due.astype(jnp.int32)
        return state, metrics
