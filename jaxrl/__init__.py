"""Functional reinforcement learning in JAX. Importing it starts no backend and sets no flag."""

import lazy_loader

# The public names are in `__init__.pyi`. They load on first use, so `jaxrl --help` needs no JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
