"""What several agents share, for your own agents too."""

from jaxrl.agents.bases.actor_critic import ActorCritic
from jaxrl.agents.bases.q_agent import QAgent
from jaxrl.agents.bases.replay_actor_critic import ReplayActorCritic
from jaxrl.agents.bases.replay_agent import Batch, Memory, ReplayAgent
from jaxrl.agents.bases.samples import (
    Samples,
    check_minibatches,
    check_n_step,
    minibatch_steps,
    monte_carlo_step,
    single_step,
)

__all__ = [
    "ActorCritic",
    "Batch",
    "Memory",
    "QAgent",
    "ReplayActorCritic",
    "ReplayAgent",
    "Samples",
    "check_minibatches",
    "check_n_step",
    "minibatch_steps",
    "monte_carlo_step",
    "single_step",
]
