"""The continuous actor-critic learning automaton (van Hasselt and Wiering 2007)."""

from typing import Any, Literal

import jax.numpy as jnp
from jax import Array

from jaxrl import blocks
from jaxrl.agents.bases import ActorCritic, Samples, single_step
from jaxrl.core import Activation, Metrics, TrainState, Trajectory, setting
from jaxrl.envs import Box
from jaxrl.errors import UsageError
from jaxrl.networks import StdKind


class CACLA(ActorCritic):
    """Continuous actor-critic learning automaton: the actor moves only where δ > 0."""

    gamma: float = 0.95  # Over a longer horizon, the critic's errors decide the sign of δ.
    num_envs: int = 32
    activation: Activation = "relu"
    learning_rate: float = 3e-4
    initial_std: float = 0.4
    std: StdKind = "fixed"
    form: Literal["regression", "gradient"] = setting(
        "regression", "regress the mean on the action, or follow δ·∇log π"
    )

    action_spaces = (Box,)

    def validate(self) -> None:
        super().validate()
        if self.form == "regression" and self.std != "fixed":
            raise UsageError(f"std must be 'fixed' in the regression form, got {self.std!r}")

    def batch(self, state: TrainState, trajectory: Trajectory) -> Samples:
        """The trajectory as `T·N` samples whose advantage is δ."""
        return self.td_samples(state, trajectory, gamma=self.gamma)

    def policy_terms(self, policy: Any, state: TrainState, batch: Samples) -> Metrics:
        if self.form == "regression":
            assert isinstance(state.spaces.action, Box)
            taken = state.spaces.action.limit(batch.action)
            return {"policy_loss": blocks.cacla_loss(policy.mean, taken, batch.advantage)}
        better = batch.replace(advantage=jnp.maximum(batch.advantage, 0.0))
        return super().policy_terms(policy, state, better)

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        return single_step(self, state, self.batch(state, trajectory))
