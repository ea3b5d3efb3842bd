"""Torsos and heads, as flax modules."""

from jaxrl.networks.heads import (
    ActionValueNetwork,
    DeterministicPolicy,
    GaussianPolicy,
    LinearSoftmaxPolicy,
    QNetwork,
    SoftmaxPolicy,
    StdKind,
    ValueNetwork,
)
from jaxrl.networks.linear import Linear
from jaxrl.networks.torsos import ACTIVATIONS, MLP

__all__ = [
    "ACTIVATIONS",
    "MLP",
    "ActionValueNetwork",
    "DeterministicPolicy",
    "GaussianPolicy",
    "Linear",
    "LinearSoftmaxPolicy",
    "QNetwork",
    "SoftmaxPolicy",
    "StdKind",
    "ValueNetwork",
]
