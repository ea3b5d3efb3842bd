"""Torsos and heads, as flax modules."""

from jaxrl.networks.convolution import Convolution, Convolutions, image_size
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
from jaxrl.networks.linear import LayerNorm, Linear, orthogonal
from jaxrl.networks.torsos import ACTIVATIONS, MLP, InBfloat16, Without

__all__ = [
    "ACTIVATIONS",
    "MLP",
    "ActionValueNetwork",
    "Convolution",
    "Convolutions",
    "DeterministicPolicy",
    "GaussianPolicy",
    "InBfloat16",
    "LayerNorm",
    "Linear",
    "LinearSoftmaxPolicy",
    "QNetwork",
    "SoftmaxPolicy",
    "StdKind",
    "ValueNetwork",
    "Without",
    "image_size",
    "orthogonal",
]
