"""What every agent with an actor and a critic shares."""

import optax

from jaxrl import blocks
from jaxrl.core import Agent, TrainState, setting
from jaxrl.core.ranges import POSITIVE


class WithCritic(Agent):
    """An agent whose parameters have an "actor" and a "critic"."""

    critic_rate_ratio: float = setting(1.0, "the critic's step size over learning_rate", POSITIVE)
    critic_only: tuple[str, ...] = setting((), "keys of the observation that the actor never sees")

    @property
    def unseen(self) -> tuple[str, ...]:
        return self.critic_only

    def current_optimizer(self, state: TrainState) -> optax.GradientTransformation:
        return blocks.scale_part(super().current_optimizer(state), "critic", self.critic_rate_ratio)
