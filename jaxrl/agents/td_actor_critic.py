"""The one-step actor-critic, with traces and an average-reward form (Sutton and Barto 2018)."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxrl import blocks
from jaxrl.agents.bases import ActorCritic, Samples
from jaxrl.core import Metrics, TrainState, Trajectory, setting
from jaxrl.core.ranges import RATE, UNIT
from jaxrl.envs import Spaces


class Learner(struct.PyTreeNode):
    """`traces` `[N, parameters]` have already decayed. `average_reward` is in raw units."""

    opt_state: Any
    traces: Array | None
    average_reward: Array


class TDActorCritic(ActorCritic):
    """TD actor-critic: weigh ∇log π by the TD error δ, on every step."""

    num_envs: int = 16
    learning_rate: float = 3e-4
    traces: bool = setting(False, "keep eligibility traces, for backward TD(λ)")
    trace_lambda: float = setting(0.8, "λ of the traces", UNIT)
    average_reward: bool = setting(False, "maximise the reward per step, with no discount")
    average_reward_rate: float = setting(0.01, "step size of the average reward's estimate", RATE)

    def init(self, spaces: Spaces, key: Array) -> tuple[Any, Learner]:
        params, opt_state = super().init(spaces, key)
        traces = jnp.zeros((self.num_envs, ravel_pytree(params)[0].size), jnp.float32)
        return params, Learner(opt_state, traces if self.traces else None, jnp.float32(0))

    @property
    def discount(self) -> Any:
        """γ, or 1 in the average-reward form."""
        return 1.0 if self.average_reward else self.gamma

    def batch(self, state: TrainState, trajectory: Trajectory) -> Samples:
        """The trajectory as `T·N` samples whose advantage is δ."""
        if self.average_reward:
            trajectory = trajectory.replace(reward=trajectory.reward - state.learner.average_reward)
        return self.td_samples(state, trajectory, gamma=self.discount)

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        learner, batch = state.learner, self.batch(state, trajectory)
        grads, metrics = blocks.gradient(
            lambda params: self.loss(params, state, batch), state.params, state.axis_name
        )
        delta = batch.advantage.reshape(trajectory.reward.shape)
        if self.traces:
            traces, credit = self._credit_earlier_steps(state, trajectory, delta)
            grads, learner = optax.tree.sub(grads, credit), learner.replace(traces=traces)
        if self.average_reward:
            error = blocks.mean_over_shards(delta.mean(), state.axis_name) * self.reward_scale(
                state
            )
            metrics["average_reward"] = learner.average_reward + self.average_reward_rate * error
            learner = learner.replace(average_reward=metrics["average_reward"])
        params, opt_state, norm = self.apply_gradient(state, grads, state.params, learner.opt_state)
        state = state.replace(params=params, learner=learner.replace(opt_state=opt_state))
        return state, self.report(state, metrics | norm)

    def _credit_earlier_steps(
        self, state: TrainState, trajectory: Trajectory, delta: Array
    ) -> tuple[Array, Any]:
        """The next traces, and the mean of δ·e without each step's own part, which `loss` has."""

        def eligibility(params: Any, obs: Any, action: Array) -> Array:
            now, obs = state.replace(params=params), jax.tree.map(lambda leaf: leaf[None], obs)
            log_prob = self.distribution(now, None, obs)[0].log_prob(action[None])
            return (log_prob + self.value_coef * self.value(now, None, obs))[0]

        def flat_gradient(obs: Any, action: Array) -> Array:
            return ravel_pytree(jax.grad(eligibility)(state.params, obs, action))[0]

        def step(now: tuple[Array, Array], seen: tuple[Any, ...]) -> tuple[Any, None]:
            (traces, credit), (obs, action, ended, delta) = now, seen
            decay = jnp.where(ended, 0.0, self.discount * self.trace_lambda)[:, None]
            later = decay * (traces + jax.vmap(flat_gradient)(obs, action))
            return (later, credit + delta @ traces), None

        flat, unflatten = ravel_pytree(state.params)
        seen = (trajectory.obs, trajectory.action, trajectory.ended, delta)
        (traces, credit), _ = jax.lax.scan(step, (state.learner.traces, jnp.zeros_like(flat)), seen)
        return traces, unflatten(blocks.mean_over_shards(credit / delta.size, state.axis_name))
