"""Deep Q-learning (Mnih et al. 2015) and its usual extensions."""

import math
from typing import Any, Literal

import flax.linen as nn
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxrl import blocks
from jaxrl.agents.bases import Batch, Memory, QAgent, ReplayAgent
from jaxrl.core import Metrics, TrainState, Trajectory, setting
from jaxrl.core.ranges import COUNT, LIMIT, NON_NEGATIVE, PERIOD, RATE
from jaxrl.envs import Spaces


class Learner(struct.PyTreeNode):
    """What DQN keeps beside its parameters."""

    opt_state: Any
    target_params: Any
    memory: Memory


class DQN(QAgent, ReplayAgent):
    """Deep Q-learning: TD from replay, with a target network and ε-greedy exploration."""

    target: Literal["periodic", "soft", "none"] = setting("periodic", "kind of target network")
    target_period: float = setting(500, "steps between copies to a periodic target", PERIOD)
    tau: float = setting(0.005, "rate of a soft target, per gradient step", RATE)
    double: bool = setting(True, "let the online network choose the next action")
    quantiles: int = setting(1, "quantiles of the return to learn; 1 learns its mean", COUNT)
    quantile_kappa: float = setting(1.0, "κ of the quantile loss; 0 for pinball", NON_NEGATIVE)
    huber_delta: float = setting(math.inf, "where the loss turns linear; inf for squared", LIMIT)

    def network(self, spaces: Spaces) -> nn.Module:
        return super().network(spaces).clone(quantiles=self.quantiles)

    def init(self, spaces: Spaces, key: Array) -> tuple[Any, Learner]:
        params, opt_state = super().init(spaces, key)
        return params, Learner(opt_state, params, self.empty_memory(spaces))

    def loss(self, params: Any, state: TrainState, batch: Batch) -> tuple[Array, Metrics]:
        """The loss of `params` on one batch, its diagnostics, and each sample's `td_error`."""
        target_params = params if self.target == "none" else state.learner.target_params
        next_q = self.q_quantiles(target_params, state, batch.next_obs)
        chooser = self.q_quantiles(params, state, batch.next_obs) if self.double else next_q
        target = blocks.td_target(
            batch.reward[:, None],
            blocks.select(next_q, chooser.mean(1, keepdims=True).argmax(-1)),
            terminated=batch.terminated[:, None],
            gamma=batch.discount[:, None],
        )
        q = blocks.select(self.q_quantiles(params, state, batch.obs), batch.action[:, None])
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
        if self.target == "periodic":
            due = state.clock.ticks(self.target_period, within=state.steps_in(trajectory))
            target_params = blocks.hard_update(state.learner.target_params, state.params, due)
            state = state.replace(learner=state.learner.replace(target_params=target_params))
            metrics["target_syncs"] = due.astype(jnp.int32)
        return state, metrics
