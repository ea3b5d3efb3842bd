"""Synchronous advantage actor-critic (Mnih et al. 2016)."""

from typing import Any

from jax import Array

from jaxrl import blocks
from jaxrl.agents.bases import ActorCritic, Samples, WithTrunk, check_n_step, single_step
from jaxrl.core import Metrics, TrainState, Trajectory, setting
from jaxrl.core.ranges import NON_NEGATIVE, UNIT
from jaxrl.errors import UsageError


class A2C(WithTrunk, ActorCritic):
    """Advantage actor-critic: one gradient step a rollout, on n-step or λ-returns."""

    num_envs: int = 16
    rollout_length: int = 8
    gae_lambda: float = setting(0.95, "λ of the generalised advantage; 1 for n-step returns", UNIT)
    n_step: int = setting(0, "most rewards in a return; 0 for all the rollout has", NON_NEGATIVE)
    normalize_advantages: bool = setting(False, "standardise the advantages of each gradient step")
    share_torso: bool = setting(False, "one torso for the actor and the critic, as with memory")

    @property
    def has_trunk(self) -> bool:
        return self.share_torso or self.recurrent

    def validate(self) -> None:
        super().validate()
        check_n_step(self)
        self.check_batches("gradient steps", 1)

    def check_batches(self, name: str, count: int) -> None:
        """Refuse to normalise advantages if `count` batches a rollout have one sample each."""
        if self.normalize_advantages and count == self.steps_per_rollout:
            raise UsageError(
                f"{name} must be at most half of num_envs × rollout_length = {count} with "
                f"normalize_advantages, got {count}: a lone advantage normalises to 0"
            )

    def batch(self, state: TrainState, trajectory: Trajectory) -> Samples:
        """The trajectory as `T·N` samples with their returns and advantages."""
        return self.td_samples(
            state, trajectory, gamma=self.gamma, lambda_=self.gae_lambda, n=self.n_step or None
        )

    def actor_loss(self, params: Any, state: TrainState, batch: Samples) -> tuple[Array, Metrics]:
        if self.normalize_advantages:
            moments = blocks.Moments.of(batch.advantage, axis_name=state.axis_name)
            batch = batch.replace(advantage=moments.standardize(batch.advantage))
        return super().actor_loss(params, state, batch)

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        return single_step(self, state, self.batch(state, trajectory))
