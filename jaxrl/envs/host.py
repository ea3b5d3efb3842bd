"""Environments that run on the host, behind Gymnasium's vector API."""

import os
from collections.abc import Callable
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxrl.envs.base import Env, Outcome
from jaxrl.envs.spaces import Space
from jaxrl.errors import UsageError


def usable_cores() -> int:
    """How many cores this process may run on, or fewer if `jaxrl.setup` was told so."""
    if limit := os.environ.get("PJRT_NPROC"):
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class HostEnv(Env):
    """`factory(count, draws)` makes a vector environment that resets in the same step.

    Its simulators cannot live in a train state, which holds only a ticket for them.
    """

    factory: Callable[[int, bool], Any] = struct.field(pytree_node=False)
    description: str = struct.field(pytree_node=False)

    @property
    def resets_itself(self) -> bool:
        return True

    def settings(self) -> dict[str, Any]:
        return dict(self.options)

    def source(self) -> Any:
        return self.description

    def with_params(self, **changes: Any) -> Self:
        raise UsageError(f"{self.name} runs on the host, so give its parameters to make_env")

    def reset(self, key: Array) -> tuple[Any, Any]:
        """No ticket, and a blank observation: the first rollout starts the simulators."""
        blank = self.spaces.observation.map(
            lambda part: jnp.zeros(part.spec.shape, part.spec.dtype)
        )
        return jnp.uint32(0), blank

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Outcome]:
        raise self.cannot_be_traced()

    def cannot_be_traced(self) -> UsageError:
        """The error for an attempt to compile a step of this environment."""
        return UsageError(
            f"{self.name} runs on the host, so it cannot be stepped under jit, vmap or scan; "
            "call jaxrl.step, rollout or evaluate from Python, which compile all that they can"
        )


class Simulators:
    """Running copies of a `HostEnv`, in an array of the given `shape`. `obs` is their latest."""

    def __init__(self, env: HostEnv, shape: tuple[int, ...], draws: bool = False) -> None:
        self.shape, self._observation = shape, env.spaces.observation
        self._vector = env.factory(int(np.prod(shape)), draws)
        self._actions = self._vector.action_space
        self.obs: Any = None

    def reset(self, seeds: np.ndarray) -> None:
        """Start an episode in each, from its own seed."""
        self.obs = self._copy(self._vector.reset(seed=seeds.ravel().tolist())[0])

    def step(self, actions: np.ndarray) -> Outcome:
        """Apply `actions`, in the environment's units."""
        actions = actions.astype(self._actions.dtype).reshape(self._actions.shape)
        obs, reward, terminated, truncated, info = self._vector.step(actions)
        self.obs = next_obs = self._copy(obs)
        if terminated.any() or truncated.any():
            next_obs = self._copy(obs)
            for index in np.flatnonzero(terminated | truncated):
                self._put(next_obs, index, info["final_obs"][index])
        flags = (np.array(flag, bool).reshape(self.shape) for flag in (terminated, truncated))
        return Outcome(self.obs, next_obs, np.array(reward, np.float32).reshape(self.shape), *flags)  # type: ignore[arg-type]

    def draw(self) -> np.ndarray | None:
        """A picture of the first, if they were made to draw and can."""
        return self._vector.render()[0] if self._vector.render_mode == "rgb_array" else None

    def close(self) -> None:
        """Free the simulators."""
        self._vector.close()

    def _copy(self, obs: Any) -> Any:
        def copy(part: Space, array: Any) -> np.ndarray:
            spec = part.spec
            return np.array(array, spec.dtype).reshape(self.shape + spec.shape)

        return self._observation.map(copy, obs)

    def _put(self, batch: Any, index: Any, obs: Any) -> None:
        def put(part: Space, arrays: np.ndarray, array: Any) -> None:
            arrays[np.unravel_index(index, self.shape)] = array

        self._observation.map(put, batch, obs)
