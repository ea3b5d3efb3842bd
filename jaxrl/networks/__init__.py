"""Torsos and heads, as flax modules."""

from jaxrl.networks.heads import GaussianPolicy, QNetwork, SoftmaxPolicy, ValueNetwork
from jaxrl.networks.linear import Linear
from jaxrl.networks.torsos import ACTIVATIONS, MLP

__all__ = [
    "ACTIVATIONS",
    "MLP",
    "GaussianPolicy",
    "Linear",
    "QNetwork",
    "SoftmaxPolicy",
    "ValueNetwork",
]
