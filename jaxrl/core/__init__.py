"""The pure core: agents, train states, and the functions over them."""

from jaxrl.core.agent import Activation, Agent, Metrics
from jaxrl.core.clock import Clock, Count
from jaxrl.core.evaluation import evaluate
from jaxrl.core.learning import init, rollout, step, update
from jaxrl.core.policies import Policy, policy
from jaxrl.core.ranges import Range
from jaxrl.core.settings import setting
from jaxrl.core.state import TrainState, axes
from jaxrl.core.trajectory import Trajectory

__all__ = [
    "Activation",
    "Agent",
    "Clock",
    "Count",
    "Metrics",
    "Policy",
    "Range",
    "TrainState",
    "Trajectory",
    "axes",
    "evaluate",
    "init",
    "policy",
    "rollout",
    "setting",
    "step",
    "update",
]
