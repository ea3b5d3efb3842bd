"""The interface between the rollout and a suite of environments."""

from typing import Any

from flax import struct
from jax import Array

from jaxrl.envs.spaces import Spaces


class Outcome(struct.PyTreeNode):
    """What one action led to.

    `next_obs` is the true successor. `obs` is what the next action should answer: it differs
    only when an environment that resets itself has just done so. `reward` is a float32 scalar
    and the flags are boolean scalars.
    """

    obs: Array
    next_obs: Array
    reward: Array
    terminated: Array
    truncated: Array


class Env(struct.PyTreeNode):
    """One environment as pure functions. It is a pytree whose leaves are its parameters."""

    name: str = struct.field(pytree_node=False)
    spaces: Spaces

    @property
    def resets_itself(self) -> bool:
        """Whether `step` starts the next episode. If not, the rollout does."""
        return False

    def settings(self) -> dict[str, Any]:
        """The parameters by name, for the record of a run."""
        return {}

    def reset(self, key: Array) -> tuple[Any, Array]:
        """The state and the observation that start an episode."""
        raise NotImplementedError

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Outcome]:
        """Apply `action`, in the environment's units, and the time limit."""
        raise NotImplementedError
