"""What the policy-gradient agents share: an actor, a critic, and the sum of their losses."""

import functools
from typing import Any

import flax.linen as nn
import jax
from jax import Array

from jaxrl import blocks
from jaxrl.agents.bases.samples import Samples
from jaxrl.agents.bases.values import in_blocks, successor_values
from jaxrl.agents.bases.with_critic import WithCritic
from jaxrl.agents.bases.with_gsde import WithGsde
from jaxrl.core import Metrics, TrainState, Trajectory, setting
from jaxrl.core.ranges import NON_NEGATIVE, POSITIVE
from jaxrl.envs import Box, Discrete, MultiDiscrete, Spaces
from jaxrl.networks import GaussianPolicy, SoftmaxPolicy, StdKind, ValueNetwork


class ActorCritic(WithGsde, WithCritic):
    """An on-policy agent with separate networks for π and V. A subclass writes `update`."""

    learning_rate: float = 1e-3
    anneal_learning_rate: bool = True
    max_grad_norm: float = 0.5
    normalize_observations: bool = True
    normalize_rewards: bool = True
    critic_rate_ratio: float = 3.0
    value_coef: float = setting(0.5, "weight of the value loss", NON_NEGATIVE)
    entropy_coef: float | None = setting(
        None,
        "weight of the entropy bonus; unset, 0.01 for discrete actions and else 0",
        NON_NEGATIVE,
    )
    initial_std: float = setting(1.0, "first σ of continuous actions, with bounds at ±1", POSITIVE)
    std: StdKind = setting("learned", "whether σ is learned, fixed, or a function of the state")

    def actor(self, spaces: Spaces) -> nn.Module:
        """The network from features to a distribution over actions."""
        torso = self.for_actor(self.make_torso(self.bias_spread(spaces)))
        bias = not self.is_tabular(spaces)
        if isinstance(spaces.action, Discrete):
            return SoftmaxPolicy(torso, spaces.action.n, bias=bias)
        if isinstance(spaces.action, MultiDiscrete):
            return SoftmaxPolicy(torso, spaces.action.sizes, bias=bias)
        assert isinstance(spaces.action, Box)
        return GaussianPolicy(torso, spaces.action.size, self.initial_std, self.std, bias=bias)

    def critic(self, spaces: Spaces) -> nn.Module:
        """The network from features to V."""
        torso = self.make_torso(self.bias_spread(spaces))
        return ValueNetwork(torso, bias=not self.is_tabular(spaces))

    def bias_spread(self, spaces: Spaces) -> float:
        """With biases of 0, tanh layers start as an odd function, which slows continuous control.

        Discrete policies keep that start, since it stops them from favouring one action everywhere.
        """
        return float(self.activation == "tanh" and isinstance(spaces.action, Box))

    def init(self, spaces: Spaces, key: Array) -> tuple[Any, Any]:
        actor_key, critic_key = jax.random.split(key)
        params = {
            "actor": self.init_network(self.actor(spaces), spaces, actor_key),
            "critic": self.init_critic(spaces, critic_key),
        }
        return params, self.init_optimizer(params)

    def init_critic(self, spaces: Spaces, key: Array) -> Any:
        """The first `params["critic"]`."""
        return self.init_network(self.critic(spaces), spaces, key)

    def distribution(self, state: TrainState, carry: Any, obs: Any) -> tuple[Any, Any]:
        return self.apply(self.actor(state.spaces), state.params["actor"], state, obs), carry

    def value(self, state: TrainState, carry: Any, obs: Any) -> Array:
        return self.apply(self.critic(state.spaces), state.params["critic"], state, obs)

    def td_samples(
        self,
        state: TrainState,
        trajectory: Trajectory,
        *,
        gamma: Any,
        lambda_: Any = 0.0,
        n: int | None = 1,
    ) -> Samples:
        """`T·N` samples whose target is a λ-return. By default their advantage is the TD error."""
        steps = self.flat_steps(state, trajectory)
        value_of = functools.partial(self.value, state, None)
        value = jax.lax.stop_gradient(in_blocks(value_of, state.params, steps.obs))
        known = None if n == 1 else value.reshape(trajectory.reward.shape)
        target = blocks.lambda_return(
            trajectory.reward / self.reward_scale(state),
            successor_values(value_of, state.params, trajectory, steps.next_obs, known),
            terminated=trajectory.terminated,
            truncated=trajectory.truncated,
            gamma=gamma,
            lambda_=lambda_,
            n=n,
        ).ravel()
        return Samples(steps.obs, steps.action, target, advantage=target - value)

    def policy_terms(self, policy: Any, state: TrainState, batch: Samples) -> Metrics:
        """Each sample's `policy_loss` under the distributions `policy`, and any diagnostics."""
        log_prob = policy.log_prob(batch.action)
        return {"policy_loss": blocks.policy_gradient_loss(log_prob, batch.advantage)}

    def actor_loss(self, params: Any, state: TrainState, batch: Samples) -> tuple[Array, Metrics]:
        """The policy loss less the entropy bonus, and its diagnostics."""
        policy, _ = self.distribution(state.replace(params=params), None, batch.obs)
        terms = self.policy_terms(policy, state, batch) | {"entropy": policy.entropy()}
        means = jax.tree.map(batch.mean, terms)
        coef = self.entropy_coef
        if coef is None:  # It keeps a softmax from settling early, but would push σ up without end.
            coef = 0.0 if isinstance(state.spaces.action, Box) else 0.01
        return means["policy_loss"] - coef * means["entropy"], means

    def critic_loss(self, params: Any, state: TrainState, batch: Samples) -> Array:
        """The mean of ½·(V − target)²."""
        value = self.value(state.replace(params=params), None, batch.obs)
        return batch.mean(blocks.value_loss(value, batch.target))

    def loss(self, params: Any, state: TrainState, batch: Samples) -> tuple[Array, Metrics]:
        """The loss of `params` on one batch, and its diagnostics."""
        loss, metrics = self.actor_loss(params, state, batch)
        value_loss = self.critic_loss(params, state, batch)
        return loss + self.value_coef * value_loss, metrics | {"value_loss": value_loss}
