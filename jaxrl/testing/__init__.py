"""Probe environments whose right answers are known, for testing agents."""

from jaxrl.testing.probes import best_action, loop, short_or_long, two_states

__all__ = ["best_action", "loop", "short_or_long", "two_states"]
