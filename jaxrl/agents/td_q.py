"""Online Q-learning (Watkins 1989) and SARSA (Rummery and Niranjan 1994)."""

from jax import Array

from jaxrl import blocks
from jaxrl.agents.bases import QAgent, Samples, check_n_step, single_step
from jaxrl.core import Metrics, TrainState, Trajectory, setting
from jaxrl.core.ranges import COUNT


class TDQ(QAgent):
    """Online TD control: Q-learning or SARSA, with no replay and no target network."""

    rollout_length: int = 4
    layer_norm: bool = True
    sarsa: bool = setting(False, "bootstrap from the next action, not from the best one")
    n_step: int = setting(1, "most rewards in a target before it bootstraps", COUNT)

    def validate(self) -> None:
        super().validate()
        check_n_step(self)

    def batch(self, state: TrainState, trajectory: Trajectory, key: Array) -> Samples:
        """The trajectory as `T·N` samples with their targets."""
        steps = trajectory.flat()
        next_q = self.q(state.params, state, steps.next_obs).reshape(*trajectory.reward.shape, -1)
        if self.sarsa:
            sampled = blocks.EpsilonGreedy(next_q, self.epsilon(state)).sample(key)
            next_value = blocks.select(next_q, trajectory.next_action(otherwise=sampled))
        else:
            next_value = next_q.max(-1)
        target = blocks.n_step_return(
            trajectory.reward / self.reward_scale(state),
            next_value,
            terminated=trajectory.terminated,
            truncated=trajectory.truncated,
            gamma=self.gamma,
            n=self.n_step,
        )
        return Samples(steps.obs, steps.action, target.ravel())

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        return single_step(self, state, self.batch(state, trajectory, key))
