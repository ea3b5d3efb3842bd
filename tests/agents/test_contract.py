"""What every agent in `AGENTS` must do, in each of its forms."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import testing
from tests.helpers import (
    arrays,
    assert_close,
    compilations,
    configured,
    each_kind,
    env_for,
    every_agent,
    every_agent_if_thorough,
    flat,
    run_steps,
    same,
    small,
    space_for,
    start,
)

QUICK = {
    "num_envs": 4,
    "rollout_length": 8,
    "epochs": 2,
    "minibatches": 1,
    "gae_lambda": 0.9,
    "q_lambda": 0.9,
    "buffer_size": 150,  # It wraps many times, and in the middle of a rollout.
    "batch_size": 32,
    "updates_per_rollout": 4,
}
# With the defaults, these switch on every branch.
FORMS = [
    ("td-q", "discrete", {"sarsa": True, "n_step": 3, "normalize_rewards": False}),
    ("dqn", "discrete", {"n_step": 3, "prioritized": True, "target": "soft", "double": False}),
    ("dqn", "discrete", {"target": "none", "dueling": True, "quantiles": 4}),
    ("reinforce", "continuous", {"discount_steps": True, "gsde": True}),
    ("reinforce", "discrete", {"baseline": False}),
    ("q-actor-critic", "continuous", {}),
    ("td-actor-critic", "continuous", {"traces": True, "trace_lambda": 0.9}),
    ("a3c", "continuous", {"n_step": 3, "workers": 2, "std": "state"}),
    ("trpo", "continuous", {}),
    ("trpo", "discrete", {"form": "penalty"}),
    ("ppo", "continuous", {"normalize_rewards": False, "value_clip": 0.2, "gsde": True}),
    ("cacla", "continuous", {"form": "gradient", "std": "learned"}),
    ("ddpg", "continuous", {"noise": "parameter", "layer_norm": True}),
    ("td3", "continuous", {"noise": "ou", "n_step": 3, "prioritized": True}),
    ("sac", "continuous", {"gsde": True, "n_step": 3, "prioritized": True}),
]
KEYS = jax.random.split(jax.random.key(0), 8)


def check(name, actions, settings):
    agent = configured(name, QUICK, **settings)
    tolerance = 0.005 if name in ("ppo", "dqn") else 0.01
    assert testing.check_agent(agent, actions=actions, steps=32_000, tolerance=tolerance) is None


@every_agent
def test_check_agent_passes(name):
    check(name, "discrete" if isinstance(space_for(name), jaxrl.envs.Discrete) else None, {})


@pytest.mark.parametrize(("name", "actions", "settings"), FORMS, ids=str)
def test_check_agent_passes_on_the_other_forms(name, actions, settings):
    check(name, actions, settings)


@every_agent
def test_a_step_is_repeatable_and_is_a_rollout_and_an_update(name):
    agent, env = small(name), env_for(name)
    state = start(agent, env)
    before = arrays(state)
    first = jaxrl.step(agent, env, state)
    assert same(first, jaxrl.step(agent, env, state))
    assert same(state, before)
    assert not same(first[0].params, state.params)
    assert_close(first, jaxrl.update(agent, *jaxrl.rollout(agent, env, state)), 1e-5)


@each_kind
@pytest.mark.parametrize("shared", [False, True], ids=["plain", "axes"])
def test_seeds_under_vmap_match_their_lone_runs(name, shared):
    agent, env = small(name), env_for(name)
    axes = jaxrl.axes(agent) if shared else 0
    states = jax.vmap(lambda key: jaxrl.init(agent, env, key, steps=1000), out_axes=axes)(KEYS)
    assert not shared or jaxrl.axes(states) == axes
    step = jax.jit(jax.vmap(jaxrl.step, (None, None, axes), (axes, 0)))
    alone = jaxrl.init(agent, env, KEYS[3], steps=1000)
    for _ in range(6):  # Past a target copy and a wrap of the replay.
        states, alone = step(agent, env, states)[0], jaxrl.step(agent, env, alone)[0]
    assert_close(
        jax.tree.map(lambda x: x[3], (states.params, states.key)), (alone.params, alone.key)
    )


@each_kind
def test_evaluation_uses_no_key_twice_and_leaks_no_tracer(name):
    agent, env = small(name), env_for(name)

    def everything(key):
        train_key, evaluation_key = jax.random.split(key)
        state, _ = run_steps(agent, env, jaxrl.init(agent, env, train_key, steps=100), 2)
        return jaxrl.evaluate(jaxrl.policy(agent, state), env, evaluation_key, 2, greedy=False)

    with jax.debug_key_reuse(True), jax.checking_leaks():
        assert jax.jit(everything).trace(jax.random.key(0)).out_info.shape == (2,)


@each_kind
def test_a_sweep_of_rates_and_seeds_traces_once(name):
    class Counted(jaxrl.AGENTS[name]):
        @chex.assert_max_traces(n=1)
        def update(self, state, trajectory, key):
            return super().update(state, trajectory, key)

    def learned(rate, key):
        agent = small(Counted, learning_rate=rate)
        first = jaxrl.init(agent, env, key, steps=1000)
        last, _ = run_steps(agent, env, first, 2)
        return jnp.abs(flat(first.params) - flat(last.params)).sum()

    chex.clear_trace_counter()
    env, rates = env_for(name), jnp.array([0, 1e-4, 1e-3, 1e-2])
    sweep = jax.jit(jax.vmap(jax.vmap(learned, (None, 0)), (0, None)))
    moved = sweep(rates, KEYS[:4])
    assert (moved[0] < 1e-5).all() and (np.diff(moved, axis=0) > 0).all()
    assert sweep(2 * rates, KEYS[4:]).shape == (4, 4)
    assert jax.jit(jax.vmap(learned, (None, 0))).eval_shape(rates[1], KEYS).shape == (8,)


@every_agent_if_thorough
def test_new_numbers_and_equal_objects_compile_nothing(name):
    def everything(rate, seed, steps, **params):
        agent, env = small(name, learning_rate=rate), env_for(name, **params)
        state, _ = jaxrl.step(agent, env, start(agent, env, seed, steps))
        state, _ = jaxrl.step(agent, env, state)
        jaxrl.evaluate(jaxrl.policy(agent, state), env, jax.random.key(seed), 2)
        run = jaxrl.train(agent, env, steps=min(steps, 48), seeds=range(seed, seed + 7))
        run.policy(1).act(state.episodes.obs[0])

    everything(1e-3, 0, 100)
    with compilations() as compiled:
        everything(0, 5, 3_000_000_000)
        everything(np.float64(0.05), 7, 2e2, max_steps_in_episode=7.0)
        everything(np.float32(0.05), 9, 300)
        assert not compiled
        jax.jit(lambda: 0)()
        assert compiled


@every_agent
def test_a_state_that_left_the_device_goes_on_bitwise_the_same(name):
    agent, env = small(name), env_for(name)

    def steps(state, count):
        for _ in range(count):
            state, _ = jaxrl.step(agent, env, state)
        return state

    half = steps(start(agent, env), 5)
    stored = arrays(half)
    restored = jax.tree.unflatten(jax.tree.structure(start(agent, env, seed=1)), stored)
    restored = restored.replace(key=jax.random.wrap_key_data(restored.key))
    assert same(steps(restored, 5), steps(half, 5))
