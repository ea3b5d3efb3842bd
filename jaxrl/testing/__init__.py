"""`check_agent`, and the probe environments whose right answers are known."""

from jaxrl.testing.check import AgentCheckError, check_agent
from jaxrl.testing.probes import best_action, loop, one_step, short_or_long, two_states, wander

__all__ = [
    "AgentCheckError",
    "best_action",
    "check_agent",
    "loop",
    "one_step",
    "short_or_long",
    "two_states",
    "wander",
]
