"""Torsos and heads, as flax modules."""

from jaxrl.networks.heads import GaussianPolicy, QNetwork, SoftmaxPolicy, ValueNetwork
from jaxrl.networks.torsos import ACTIVATIONS, MLP, Linear

__all__ = [
    "ACTIVATIONS",
    "MLP",
    "GaussianPolicy",
    "Linear",
    "QNetwork",
    "SoftmaxPolicy",
    "ValueNetwork",
]
