"""`check_agent`, `check_env`, and the probe environments whose right answers are known."""

from jaxrl.testing.check import AgentCheckError, check_agent
from jaxrl.testing.environments import EnvCheckError, check_env
from jaxrl.testing.probes import best_action, loop, one_step, short_or_long, two_states, wander

__all__ = [
    "AgentCheckError",
    "EnvCheckError",
    "best_action",
    "check_agent",
    "check_env",
    "loop",
    "one_step",
    "short_or_long",
    "two_states",
    "wander",
]
