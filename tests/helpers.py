"""Shared by the tests."""

import contextlib

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.envs import Box, Discrete

CONTINUOUS = Box((1,), low=np.float32([-1]), high=np.float32([1]))
DISCRETE = Discrete(2)

_SMALL = {
    "hidden": (8,),
    "num_envs": 4,
    "rollout_length": 4,
    "epochs": 2,
    "minibatches": 2,
    "buffer_size": 64,
    "batch_size": 8,
    "warmup_steps": 16,
    "target_period": 32,
}

every_agent = pytest.mark.parametrize("name", jaxrl.AGENTS)


def configured(name, common, **settings):
    """The agent with `settings`, and with those of the `common` settings that it has."""
    cls = jaxrl.AGENTS.get(name, name)
    return cls(**{k: v for k, v in common.items() if k in cls.schema} | settings)


def small(name, **settings):
    """An agent that compiles quickly and learns from its first step."""
    return configured(name, _SMALL, **settings)


def env_for(name, **params):
    discrete = jaxrl.AGENTS[name].fits(DISCRETE)
    return jaxrl.make_env("CartPole-v1" if discrete else "Pendulum-v1", **params)


def space_for(name):
    return DISCRETE if jaxrl.AGENTS[name].fits(DISCRETE) else CONTINUOUS


def start(agent, env, seed=0, steps=1000):
    return jaxrl.init(agent, env, jax.random.key(seed), steps=steps)


def run_steps(agent, env, state, count):
    """The last state and the stacked metrics."""
    return jax.lax.scan(lambda state, _: jaxrl.step(agent, env, state), state, length=count)


def arrays(tree):
    """The leaves as numpy arrays, keys included."""

    def array(leaf):
        is_key = jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
        return np.array(jax.random.key_data(leaf) if is_key else leaf)

    return [array(leaf) for leaf in jax.tree.leaves(tree)]


def same(left, right):
    return all(np.array_equal(a, b) for a, b in zip(arrays(left), arrays(right), strict=True))


def assert_close(left, right, tolerance=1e-4):
    for a, b in zip(arrays(left), arrays(right), strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


@contextlib.contextmanager
def compilations():
    """A list that grows by one whenever XLA compiles."""
    seen = []

    def listen(event, seconds, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
