"""`render`."""

import io
import os
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxrl.core import Policy
from jaxrl.core.checks import check_agent_and_env, check_spaces, typed_key
from jaxrl.core.hosting import reset_seeds
from jaxrl.core.ranges import COUNT, Range
from jaxrl.envs import Env, HostEnv, Outcome, Simulators, drawing
from jaxrl.errors import UsageError
from jaxrl.experiments.storage.files import output_file, write_whole

_CAPTION_HEIGHT = 28
# pygame would look for a screen and a sound card, and complain, on every frame.
_NO_DEVICES = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}


def render(
    policy: Policy,
    env: Env,
    path: str | os.PathLike[str],
    key: Array | None = None,
    *,
    greedy: bool = True,
    max_steps: int = 1000,
    fps: float | None = None,
) -> float:
    """Write one episode, or its first `max_steps`, as a GIF. Returns the sum of its rewards.

    An environment that cannot draw itself is shown by its observations. By default, `fps` is 50
    for an episode of 500 steps or more, and falls to 5 for a short one.
    """
    from unittest import mock

    if not os.fspath(path).lower().endswith(".gif"):
        raise UsageError(f"render writes a GIF, so the file's name must end in .gif, got {path}")
    check_agent_and_env(policy.agent, env)
    check_spaces(policy.state.spaces, env)
    if fps is not None:
        Range(0, 50, "(]").check("fps", fps)
    key = jax.random.key(0) if key is None else typed_key(key)
    steps = _episode(policy, env, key, greedy, COUNT.integer("max_steps", max_steps))
    with mock.patch.dict(os.environ, {**_NO_DEVICES, **os.environ}):
        pictures, observations, returns = zip(*steps, strict=True)
    if pictures[0] is None:
        pictures = tuple(drawing.observations(env.spaces.observation, observations))
    frames = [
        _captioned(picture, f"{env.name}   step {step}   return {total:.5g}")
        for step, (picture, total) in enumerate(zip(pictures, returns, strict=True))
    ]
    gif, milliseconds = io.BytesIO(), 1000 / (fps or min(max(len(frames) / 10, 5), 50))
    frames[0].save(gif, "GIF", append_images=frames[1:], duration=milliseconds, loop=0)
    with output_file(path) as file:
        write_whole(file, gif.getvalue())
    return returns[-1]


def _episode(
    policy: Policy, env: Env, key: Array, greedy: bool, max_steps: int
) -> Iterator[tuple[Any, Any, float]]:
    """The picture, the observation and the return so far, at the start and after each step."""
    driver = _OnHost(env) if isinstance(env, HostEnv) else _InJax(env)
    obs, carry, total = driver.reset(jax.random.fold_in(key, 0)), policy.initial_carry(), 0.0
    yield (picture := driver.draw()), obs, total
    for step in range(1, max_steps + 1):
        act_key, step_key = jax.random.split(jax.random.fold_in(key, step))
        action, carry = policy.step(carry, obs, None if greedy else act_key)
        outcome = driver.step(step_key, env.spaces.action.clip(action))
        obs, total = outcome.next_obs, total + float(outcome.reward)
        ended = outcome.terminated or outcome.truncated
        if not (ended and env.resets_itself):  # Else it would show the next episode.
            picture = driver.draw()
        yield picture, obs, total
        if ended:
            return


class _InJax:
    def __init__(self, env: Env) -> None:
        self.env = env

    def reset(self, key: Array) -> Any:
        self.state, obs = _reset(self.env, key)
        return obs

    def step(self, key: Array, action: Array) -> Outcome:
        self.state, outcome = _step(self.env, key, self.state, action)
        return outcome

    def draw(self) -> np.ndarray | None:
        return self.env.draw(self.state)


class _OnHost:
    def __init__(self, env: HostEnv) -> None:
        self.simulator = Simulators(env, (), draws=True)

    def reset(self, key: Array) -> Any:
        self.simulator.reset(np.asarray(reset_seeds(key, 1)))
        return self.simulator.obs

    def step(self, key: Array, action: Array) -> Outcome:
        return self.simulator.step(np.asarray(action))

    def draw(self) -> np.ndarray | None:
        try:
            return self.simulator.draw()
        except Exception as error:
            if "OpenGL" not in str(error):
                raise
            raise UsageError(
                "MuJoCo found no OpenGL; without a screen, set MUJOCO_GL to egl or osmesa"
            ) from error


@jax.jit
def _reset(env: Env, key: Array) -> Any:
    return env.reset(key)


@jax.jit
def _step(env: Env, key: Array, state: Any, action: Array) -> Any:
    return env.step(key, state, action)


def _captioned(picture: np.ndarray, caption: str) -> Any:
    from PIL import Image, ImageDraw

    height, width, _ = picture.shape
    frame = Image.new("RGB", (width, height + _CAPTION_HEIGHT), "white")
    frame.paste(Image.fromarray(picture), (0, _CAPTION_HEIGHT))
    ImageDraw.Draw(frame).text((8, 6), caption, fill="black", font_size=14)
    return frame.quantize(64, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
