"""Shared by the tests."""

import contextlib

import jax
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

import jaxrl
from jaxrl.envs import Box, Discrete, FiniteMDP
from tests.gymnax_envs import Timer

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

# Plain gradient descent on raw numbers, so that a step can be worked out on paper.
PLAIN = {
    "hidden": (),
    "optimizer": optax.sgd,
    "anneal_learning_rate": False,
    "max_grad_norm": np.inf,
    "normalize_observations": False,
    "normalize_rewards": False,
    "normalize_advantages": False,
    "critic_rate_ratio": 1,
    "entropy_coef": 0,
    "dueling": False,
}


def for_agents(names, quick=jaxrl.AGENTS):
    """One worker runs all the tests of an agent, so that they share compiled programs."""

    def marks(name):
        return [pytest.mark.xdist_group(name)] + [pytest.mark.thorough] * (name not in quick)

    return pytest.mark.parametrize("name", [pytest.param(n, marks=marks(n)) for n in names])


every_agent = for_agents(jaxrl.AGENTS)
# For what the core does alike for all: one agent for each kind of rollout and memory.
each_kind = for_agents(["ppo", "dqn", "reinforce"])
# Those, and the agents that act in a way of their own.
_WAYS_OF_ACTING = ["ppo", "dqn", "reinforce", "a3c", "sac"]
each_way_of_acting = for_agents(_WAYS_OF_ACTING)
# For slow tests of what agents share: `make test` takes those five, and `make test-all` the rest.
every_agent_if_thorough = for_agents(jaxrl.AGENTS, quick=_WAYS_OF_ACTING)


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


def timer_for(name, **kinds):
    return Timer(continuous=space_for(name) is CONTINUOUS, **kinds)


def random_mdp(terminal=(), **options):
    """Five states and three actions, each of which favours a few successors."""
    rng = np.random.default_rng(0)
    transitions, rewards = rng.dirichlet(np.full(5, 0.5), (5, 3)), rng.normal(size=(5, 3))
    return FiniteMDP.of(transitions, rewards, terminal=terminal, **options)


def table(params):
    """The `[states, outputs]` of a tabular network."""
    (kernel,) = jax.tree.leaves(params)
    return kernel.T


def with_table(params, values):
    return jax.tree.map(lambda kernel: np.float32(values).T.reshape(kernel.shape), params)


def flat(tree):
    return ravel_pytree(tree)[0]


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


# Sorted, since they compile side by side and end in any order.
PROGRAMS = ["jit(_chunk)", "jit(_start)", "jit(score)"]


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
