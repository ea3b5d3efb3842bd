"""Vector environments from single ones, with little cost beside the simulators' own."""

import copy
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from jaxrl.envs.host import usable_cores
from jaxrl.envs.spaces import MASK
from jaxrl.errors import UsageError

# A step of MuJoCo holds Python's lock for about a quarter of its time.
_MOST_THREADS = 4


class Vector(SyncVectorEnv):
    """It resets in the same step. With `threads`, for simulators that free Python's lock."""

    def __init__(self, envs: Sequence[gymnasium.Env], threads: bool) -> None:
        self._singles = [Lean(env) for env in envs]
        makers = [lambda env=env: env for env in self._singles]
        super().__init__(makers, copy=False, autoreset_mode=AutoresetMode.SAME_STEP)
        self._threads = min(usable_cores(), len(envs) // 2, _MOST_THREADS) if threads else 1
        self._helpers = ThreadPoolExecutor(_MOST_THREADS)

    def step(self, actions: Any) -> Any:
        if self._threads > 1:
            work = iter(list(zip(self._singles, actions, strict=True)))

            def take_turns() -> None:
                for env, action in work:
                    env.step_ahead(action)

            helping = [self._helpers.submit(take_turns) for _ in range(self._threads - 1)]
            take_turns()
            for helper in helping:
                helper.cancel() or helper.result()
        return super().step(actions)


class Lean(gymnasium.Wrapper):
    """Puts any action mask into the observation, and drops the info, which is slow to batch."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._ahead: Any = None
        first = env.reset(seed=0)
        if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict)):
            raise UsageError(f"{env.unwrapped}.reset must return (observation, info)")
        self._mask: Callable[[dict[str, Any]], Any] | None = None
        if MASK in getattr(env.observation_space, "keys", tuple)():
            return
        if env.has_wrapper_attr("action_masks"):
            self._mask = lambda info: env.get_wrapper_attr("action_masks")()
        elif MASK in first[1]:
            self._mask = lambda info: info[MASK]
        else:
            return
        self._is_dict = isinstance(env.observation_space, gymnasium.spaces.Dict)
        allowed = gymnasium.spaces.MultiBinary(np.hstack(self._mask(first[1])).size)
        self.observation_space = gymnasium.spaces.Dict(self._with(env.observation_space, allowed))

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        return self._observe(*self.env.reset(**options)), {}

    def step_ahead(self, action: Any) -> None:
        """Do now, perhaps on another thread, what the next `step` will report."""
        self._ahead = self.env.step(action)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result: Any = self._ahead or self.env.step(action)
        self._ahead = None
        if len(result) != 5:
            raise UsageError(
                f"{self.unwrapped}.step must return (obs, reward, terminated, truncated, info); "
                "one done flag hides time limits"
            )
        obs, reward, terminated, truncated, info = result
        if not isinstance(reward, float):
            if np.size(reward) != 1:
                raise UsageError(f"{self.unwrapped} must pay one reward a step, got {reward!r}")
            reward = np.asarray(reward).item()
        if terminated or truncated:  # The reset that follows may write into the same array.
            obs = copy.deepcopy(obs)
        return self._observe(obs, info), reward, terminated, truncated, {}

    def _observe(self, obs: Any, info: dict[str, Any]) -> Any:
        if self._mask is None:
            return obs
        return self._with(obs, np.hstack(self._mask(info)).astype(np.int8))

    def _with(self, obs: Any, mask: Any) -> dict[str, Any]:
        return {**(obs if self._is_dict else {"observation": obs}), MASK: mask}
