"""What agents that act on Q(s, ·) share: the network and ε-greedy exploration."""

from typing import Any

import flax.linen as nn
from jax import Array

from jaxrl import blocks
from jaxrl.core import Activation, Agent, Metrics, TrainState, setting
from jaxrl.core.ranges import UNIT
from jaxrl.envs import Discrete, Spaces
from jaxrl.networks import QNetwork


class QAgent(Agent):
    """An ε-greedy agent on a network s → Q(s, ·). A subclass writes `update`."""

    learning_rate: float = 1e-3
    anneal_learning_rate: bool = True
    normalize_observations: bool = True
    normalize_rewards: bool = True
    activation: Activation = "relu"
    epsilon_start: float = setting(1.0, "first chance of a random action", UNIT)
    epsilon_end: float = setting(0.05, "last chance of a random action", UNIT)
    epsilon_fraction: float = setting(0.2, "share of the budget over which ε falls", UNIT)
    dueling: bool = setting(False, "learn Q as V plus centred advantages")

    action_spaces = (Discrete,)

    def network(self, spaces: Spaces) -> nn.Module:
        """The network from features to `[B, quantiles, actions]`."""
        assert isinstance(spaces.action, Discrete)
        bias = not self.is_tabular(spaces)
        return QNetwork(self.make_torso(), spaces.action.n, dueling=self.dueling, bias=bias)

    def init(self, spaces: Spaces, key: Array) -> tuple[Any, Any]:
        params = self.init_network(self.network(spaces), spaces, key)
        return params, self.init_optimizer(params)

    def q_quantiles(self, params: Any, state: TrainState, obs: Any) -> Array:
        """The quantiles of Q(s, ·), `[B, quantiles, actions]`, with masked actions ruled out."""
        q, mask = (
            self.apply(self.network(state.spaces), params, state, obs),
            self.action_mask(state, obs),
        )
        return blocks.restrict(q, None if mask is None else mask[:, None])

    def q(self, params: Any, state: TrainState, obs: Any) -> Array:
        """Q(s, ·) under `params`, `[B, actions]`."""
        return self.q_quantiles(params, state, obs).mean(1)

    def epsilon(self, state: TrainState) -> Array:
        """The present chance of a random action."""
        return blocks.linear_schedule(
            state.clock.progress,
            start=self.epsilon_start,
            end=self.epsilon_end,
            fraction=self.epsilon_fraction,
        )

    def distribution(self, state: TrainState, carry: Any, obs: Any) -> tuple[Any, Any]:
        return blocks.EpsilonGreedy(self.q(state.params, state, obs), self.epsilon(state)), carry

    def value(self, state: TrainState, carry: Any, obs: Any) -> Array:
        return self.q(state.params, state, obs).max(-1)

    def loss(self, params: Any, state: TrainState, batch: Any) -> tuple[Array, Metrics]:
        """½·(Q(s, a) − target)² on `Samples`, and its diagnostics."""
        q = blocks.select(self.q(params, state, batch.obs), batch.action)
        return batch.mean(blocks.value_loss(q, batch.target)), {"q": batch.mean(q)}

    def report(self, state: TrainState, metrics: Metrics, gradient_steps: Any = 1) -> Metrics:
        return super().report(state, metrics | {"epsilon": self.epsilon(state)}, gradient_steps)
