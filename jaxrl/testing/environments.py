"""`check_env`."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl import blocks, core
from jaxrl.core import Agent, TrainState, Trajectory
from jaxrl.core.checks import check_trainable
from jaxrl.core.ranges import COUNT
from jaxrl.envs import Box, Discrete, Env, HostEnv, MultiDiscrete, Space, Spaces, make_env
from jaxrl.envs.spaces import MASK
from jaxrl.errors import UsageError
from jaxrl.testing.check import CheckError
from jaxrl.testing.contract import PYTHON_ON_TRACERS, first_change, program_text


class EnvCheckError(CheckError):
    """`check_env` found faults."""


def check_env(env: Any, *, steps: int = 1100) -> None:
    """Raise `EnvCheckError`, which says in words what is wrong, unless `env` passes.

    `env` is anything that `make_env` takes. Four copies of it take `steps` random actions each,
    twice from the same key, so `steps` should exceed its time limit.
    """
    agent = _Random(num_envs=4, rollout_length=COUNT.integer("steps", steps))
    name = type(env).__name__
    try:
        env = make_env(env)
        name = env.name
        check_trainable(agent, env)
        failures = [] if isinstance(env, HostEnv) else list(_traces(env))
        failures = failures or list(_plays(agent, env))
    except UsageError as error:
        failures = [f"is refused: {error}"]
    except PYTHON_ON_TRACERS as error:
        cause = str(error).splitlines()[0]
        failures = [
            f"uses a traced number in Python, as in `if` or numpy, so cannot be jitted: {cause}"
        ]
    if failures:
        raise EnvCheckError(name, failures)


class _Random(Agent):
    def init(self, spaces: Spaces, key: Array) -> tuple[Any, Any]:
        return {}, None

    def distribution(self, state: TrainState, carry: Any, obs: Any) -> tuple[Any, Any]:
        space = state.spaces.action
        if isinstance(space, Box):
            return blocks.Gaussian(jnp.zeros((self.num_envs, space.size)), jnp.zeros(())), carry
        sizes = space.sizes if isinstance(space, MultiDiscrete) else (space.n,)  # type: ignore[attr-defined]
        logits = blocks.restrict(
            jnp.zeros((self.num_envs, sum(sizes))), self.action_mask(state, obs)
        )
        if isinstance(space, Discrete):
            return blocks.Categorical(logits), carry
        return blocks.MultiCategorical(logits, sizes), carry


def _traces(env: Env) -> Iterator[str]:
    """What shapes and programs show, before anything runs."""
    key, action = jax.random.key(0), env.spaces.action.spec
    state, obs = jax.eval_shape(env.reset, key)
    after, outcome = jax.eval_shape(env.step, key, state, action)
    strong = functools.partial(jax.tree.map, lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype))
    if change := first_change(strong(state), strong(after)):
        yield f"changes the structure of its state in a step, which breaks scan: state{change}"
    for method, emitted in ("reset", obs), ("step", outcome.obs), ("step", outcome.next_obs):
        if change := first_change(env.spaces.observation.spec, strong(emitted)):
            yield f"gives an observation from `{method}` that is not its space's: obs{change}"
            break
    flags = outcome.terminated, outcome.truncated
    if np.shape(outcome.reward) or any(flag.shape or flag.dtype != bool for flag in flags):
        yield "must give a scalar reward, and scalar booleans for terminated and truncated"
    for method, inputs in {"reset": (key,), "step": (key, state, action)}.items():
        texts = {
            program_text(lambda *x, method=method: getattr(env, method)(*x), *inputs) for _ in "12"
        }
        if len(texts) > 1:
            yield (
                f"is not pure: `{method}` depends on something outside its arguments, such as "
                "numpy's random numbers, which jit would freeze"
            )
        elif re.search(r"\b\w+_callback\[", texts.pop()):
            yield f"calls back to the host in `{method}`; make it a Gymnasium environment instead"


def _plays(agent: Agent, env: Env) -> Iterator[str]:
    """What random actions show."""
    state = core.init(agent, env, jax.random.key(0), steps=agent.steps_per_rollout)
    steps, again = (jax.device_get(core.rollout(agent, env, state)[1]) for _ in range(2))
    for name in "obs", "next_obs", "reward":
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(getattr(steps, name))):
            yield f"gives a NaN or infinite {'reward' if name == 'reward' else 'observation'}"
            return
    if not jax.tree.all(jax.tree.map(np.array_equal, steps, again)):
        yield (
            "does something else from the same seed, so no run can be repeated; call "
            "super().reset(seed=seed), and draw only from self.np_random"
        )
    yield from jax.tree.leaves(env.spaces.observation.map(_out_of_range, steps.obs))
    if MASK in env.spaces.part_names:
        action = env.spaces.action
        splits: Any = np.cumsum(action.sizes[:-1]) if isinstance(action, MultiDiscrete) else []
        if not all(part.any(-1).all() for part in np.split(steps.obs[MASK], splits, axis=-1)):
            yield f"has an {MASK} that allows no action, in an episode that goes on"
    yield from _time_limit_failures(env, steps)


def _out_of_range(space: Space, obs: np.ndarray) -> str | None:
    if isinstance(space, Discrete | MultiDiscrete):
        index = obs - np.array(space.start)
        if ((index < 0) | (index >= np.array(getattr(space, "nvec", None) or space.n))).any():  # type: ignore[union-attr]
            return f"gives an observation outside {space}, which a network would see as all zeros"
    return None


def _time_limit_failures(env: Env, steps: Trajectory) -> Iterator[str]:
    if not steps.ended.any() and env.episode_bound is None:
        yield f"has no time limit, and ended no episode in {len(steps.reward):,} steps"
    settings = env.settings()
    limit = settings.get("max_steps_in_episode", settings.get("time_limit"))
    at_limit = np.asarray(steps.truncated | (steps.episode_length == limit))
    if at_limit.sum() >= 4 and steps.terminated[at_limit].all():
        yield (
            "terminates whenever it reaches its time limit, so agents will take the last state "
            "to be worth nothing; unless that is the task's end, report it only as truncated"
        )
