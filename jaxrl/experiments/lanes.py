"""Lanes: the seeds and settings that one compiled program runs side by side."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jaxrl.core import Agent
from jaxrl.envs import Env


class Lanes(NamedTuple):
    """An agent and an environment, with a seed for each lane.

    `varied` holds the leaves of `(agent, env)` that differ between lanes, by position, `[lanes]`.
    """

    agent: Agent
    env: Env
    seeds: Any
    varied: dict[int, Any]

    @classmethod
    def of(cls, members: Sequence[tuple[Agent, Env]], seeds: Sequence[int]) -> Self:
        """Every seed of each of the `members`, which must have one `program_key`."""
        columns = zip(*map(jax.tree.leaves, members), strict=True)
        varied = {
            position: np.repeat(column, len(seeds), axis=0)
            for position, column in enumerate(columns)
            if not all(np.array_equal(leaf, column[0]) for leaf in column[1:])
        }
        return cls(*members[0], np.tile(np.array(seeds, np.uint32), len(members)), varied)

    def take(self, positions: Any) -> Self:
        """The lanes at `positions`."""
        seeds, varied = jax.tree.map(lambda leaf: leaf[positions], (self.seeds, self.varied))
        return self._replace(seeds=seeds, varied=varied)

    def own_settings(self) -> tuple[Agent, Env]:
        """Under `vmap`, the agent and the environment of the lane at hand."""
        leaves, structure = jax.tree.flatten((self.agent, self.env))
        return jax.tree.unflatten(
            structure, [self.varied.get(*entry) for entry in enumerate(leaves)]
        )


LANE_AXES = Lanes(None, None, 0, 0)  # type: ignore[arg-type]


def program_key(member: Any) -> Any:
    """What is equal for members that can share a compiled program."""
    leaves, structure = jax.tree.flatten(member)
    return structure, tuple(map(jax.typeof, leaves))
