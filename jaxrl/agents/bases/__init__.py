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
from jaxrl.agents.bases.trunk import WithTrunk
from jaxrl.agents.bases.values import in_blocks, successor_values
from jaxrl.agents.bases.with_critic import WithCritic
from jaxrl.agents.bases.with_gsde import WithGsde

__all__ = [
    "ActorCritic",
    "Batch",
    "Memory",
    "QAgent",
    "ReplayActorCritic",
    "ReplayAgent",
    "Samples",
    "WithCritic",
    "WithGsde",
    "WithTrunk",
    "check_minibatches",
    "check_n_step",
    "in_blocks",
    "minibatch_steps",
    "monte_carlo_step",
    "single_step",
    "successor_values",
]
