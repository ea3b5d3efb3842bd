"""The interface between the rollout and a suite of environments."""

import dataclasses
import math
from typing import Any, ClassVar, Self

import numpy as np
from flax import struct
from jax import Array

from jaxrl.envs.spaces import Spaces
from jaxrl.errors import UsageError, unknown_name
from jaxrl.text import as_typed

LONGEST_EPISODE = 2**20


def bound_for(time_limit: Any) -> int | None:
    """An `episode_bound` for a concrete `time_limit`. It is coarse, so that it seldom changes."""
    if time_limit is None or np.max(time_limit) > LONGEST_EPISODE:
        return None
    return max(1024, 2 ** math.ceil(math.log2(np.max(time_limit))))


def checked_time_limit(limit: Any) -> np.int32:
    """A concrete time limit as a leaf."""
    if isinstance(limit, str) or not (1 <= limit < 2**31 and limit == int(limit)):
        raise UsageError(f"time_limit must be a whole number in [1, 2³¹), got {limit}")
    return np.int32(limit)


class Outcome(struct.PyTreeNode):
    """What one action led to.

    `next_obs` is the true successor. `obs` is what the next action should answer: it differs
    only when an environment that resets itself has just done so. `reward` is a float32 scalar
    and the flags are boolean scalars.
    """

    obs: Any
    next_obs: Any
    reward: Array
    terminated: Array
    truncated: Array


class Env(struct.PyTreeNode):
    """One environment as pure functions. It is a pytree whose leaves are its parameters.

    No episode has more steps than `episode_bound`. Monte Carlo agents need it for their shapes.
    If `make_env` built it from its `name`, `options` are the arguments that its constructor got.
    """

    name: str = struct.field(pytree_node=False)
    spaces: Spaces
    episode_bound: int | None = struct.field(pytree_node=False, default=None, kw_only=True)
    options: tuple[Any, ...] = struct.field(pytree_node=False, default=(), kw_only=True)

    # Whether a reset costs so much that it should be computed only when an episode ends.
    costly_reset: ClassVar[bool] = False

    @property
    def resets_itself(self) -> bool:
        """Whether `step` starts the next episode. If not, the rollout does."""
        return False

    def settings(self) -> dict[str, Any]:
        """The parameters by name, for the record of a run."""
        return {name: as_typed(value) for name, value in self._own().items() if np.isscalar(value)}

    def source(self) -> Any:
        """What else tells it from other environments, for that record."""
        settings = self.settings()
        return {name: value for name, value in self._own().items() if name not in settings}

    def _own(self) -> dict[str, Any]:
        common = {field.name for field in dataclasses.fields(Env)}
        return {name: value for name, value in vars(self).items() if name not in common}

    def with_params(self, **changes: Any) -> Self:
        """The environment with some of its own fields changed."""
        for name in changes.keys() - self._own().keys():
            raise unknown_name("environment parameter", name, self._own())
        return self.replace(**changes)

    def with_time_limit(self, changes: dict[str, Any]) -> Self:
        """`with_params` for an environment whose one parameter is its field `time_limit`."""
        for name in changes.keys() - {"time_limit"}:
            raise unknown_name("environment parameter", name, ["time_limit"])
        limit = checked_time_limit(changes.get("time_limit", vars(self)["time_limit"]))
        return self.replace(time_limit=limit, episode_bound=bound_for(limit))

    def draw(self, state: Any) -> np.ndarray | None:
        """A picture of `state` in RGB bytes, `[height, width, 3]`, if the environment has one."""
        return None

    def reset(self, key: Array) -> tuple[Any, Any]:
        """The state and the observation that start an episode."""
        raise NotImplementedError

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Outcome]:
        """Apply `action`, in the environment's units, and the time limit."""
        raise NotImplementedError
