"""The parallelised Q-network (Gallici et al. 2025)."""

import functools
from typing import Any

from jax import Array

from jaxrl import blocks
from jaxrl.agents.bases import (
    QAgent,
    Samples,
    WithTrunk,
    check_minibatches,
    minibatch_steps,
    successor_values,
)
from jaxrl.core import Metrics, TrainState, Trajectory, setting
from jaxrl.core.ranges import COUNT, UNIT


class PQN(WithTrunk, QAgent):
    """Parallelised Q-network: Q(λ) on many environments, kept stable by LayerNorm."""

    num_envs: int = 16
    rollout_length: int = 16
    layer_norm: bool = True
    q_lambda: float = setting(0.65, "λ of the return", UNIT)
    epochs: int = setting(2, "passes over each rollout", COUNT)
    minibatches: int = setting(4, "gradient steps in each pass", COUNT)

    def validate(self) -> None:
        super().validate()
        check_minibatches(self)

    def extras(self, distribution: Any, action: Array) -> Array:
        """maxₐ Q(s, a), which the targets then need not compute again."""
        return distribution.q.max(-1)

    def batch(self, state: TrainState, trajectory: Trajectory) -> Samples:
        """The trajectory as `T·N` samples with their targets."""
        steps = self.flat_steps(state, trajectory)
        best_q = functools.partial(self.value, state, None)
        target = blocks.lambda_return(
            trajectory.reward / self.reward_scale(state),
            successor_values(best_q, state.params, trajectory, steps.next_obs, trajectory.extras),
            terminated=trajectory.terminated,
            truncated=trajectory.truncated,
            gamma=self.gamma,
            lambda_=self.q_lambda,
        )
        return Samples(steps.obs, steps.action, target.ravel())

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        return minibatch_steps(self, state, self.batch(state, trajectory), key)
