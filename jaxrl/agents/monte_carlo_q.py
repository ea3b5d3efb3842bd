"""Monte Carlo control with function approximation."""

import math

from jax import Array

from jaxrl.agents.bases import QAgent, Samples, monte_carlo_step
from jaxrl.core import Metrics, TrainState, Trajectory


class MonteCarloQ(QAgent):
    """Monte Carlo Q: regress Q(s, a) on the return of whole ε-greedy episodes."""

    learning_rate: float = 2e-3
    max_grad_norm: float = math.inf  # Clipping would give long episodes less than their weight.
    num_envs: int = 4
    rollout_length: int = 32
    epsilon_end: float = 0.3  # Without a bootstrap, only actions that are tried get a value.
    dueling: bool = True

    whole_episodes = True

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        def samples(steps: Trajectory, returns: Array) -> Samples:
            return Samples(steps.obs, steps.action, target=returns)

        return monte_carlo_step(self, state, trajectory, samples)
