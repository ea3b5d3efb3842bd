"""What every agent in `AGENTS` must do, in each of its forms."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from tests.helpers import (
    arrays,
    assert_close,
    compilations,
    env_for,
    every_agent,
    run_steps,
    same,
    small,
    start,
)

# Forms beyond the defaults, which between them switch on every branch.
NORMALIZED = {"normalize_observations": True, "normalize_rewards": True}
FORMS = {name: (name, {}, None) for name in jaxrl.AGENTS} | {
    "ppo continuous": ("ppo", {"normalize_advantages": False}, "Pendulum-v1"),
    "dqn extended": (
        "dqn",
        {"prioritized": True, "n_step": 3, "dueling": True, "quantiles": 3, "target": "soft"}
        | NORMALIZED,
        None,
    ),
}
KEYS = jax.random.split(jax.random.key(0), 8)


@pytest.fixture(params=FORMS)
def pair(request):
    name, settings, env = FORMS[request.param]
    return small(name, **settings), jaxrl.make_env(env) if env else env_for(name)


def test_a_step_is_pure_and_is_a_rollout_and_an_update(pair):
    agent, env = pair
    state = start(agent, env)
    before = arrays(state)
    first = jaxrl.step(agent, env, state)
    assert same(first, jaxrl.step(agent, env, state))
    assert same(state, before)
    assert not same(first[0].params, state.params)
    assert_close(first, jaxrl.update(agent, *jaxrl.rollout(agent, env, state)), 1e-5)


def test_the_state_keeps_its_structure_shapes_and_types(pair):
    agent, env = pair
    state = start(agent, env)
    after, metrics = jaxrl.step(agent, env, state)
    assert jax.tree.structure(after) == jax.tree.structure(state)
    assert list(map(jax.typeof, jax.tree.leaves(after))) == list(
        map(jax.typeof, jax.tree.leaves(state))
    )
    assert all(metric.shape == () and jnp.isfinite(metric) for metric in metrics.values())


def test_a_step_holds_no_callback_and_leaks_no_tracer(pair):
    agent, env = pair
    with jax.checking_leaks():
        assert "callback" not in str(jax.make_jaxpr(jaxrl.step)(agent, env, start(agent, env)))


def test_no_key_is_used_twice(pair):
    agent, env = pair

    def everything(key):
        train_key, evaluation_key = jax.random.split(key)
        state, _ = run_steps(agent, env, jaxrl.init(agent, env, train_key, steps=100), 2)
        return jaxrl.evaluate(jaxrl.policy(agent, state), env, evaluation_key, 2, greedy=False)

    with jax.debug_key_reuse(True):
        assert jax.jit(everything).lower(jax.random.key(0)).out_info.shape == (2,)
        with pytest.raises(jax.errors.KeyReuseError):
            jax.jit(lambda key: everything(key) + everything(key)).lower(jax.random.key(0))


@pytest.mark.parametrize("axes", [0, jaxrl.axes()], ids=["plain", "shared clock"])
def test_seeds_under_vmap_differ_and_match_their_lone_runs(pair, axes):
    agent, env = pair
    first = jax.vmap(lambda key: jaxrl.init(agent, env, key, steps=1000), out_axes=axes)(KEYS)
    step = jax.jit(jax.vmap(jaxrl.step, (None, None, axes), (axes, 0)))
    states, alone = first, jaxrl.init(agent, env, KEYS[3], steps=1000)
    for _ in range(6):  # Past a target copy and a wrap of the replay.
        states, alone = step(agent, env, states)[0], jaxrl.step(agent, env, alone)[0]
    for part in first.params, first.episodes.obs, states.episodes.obs:
        rows = np.hstack([leaf.reshape(8, -1) for leaf in arrays(part)])
        assert len(np.unique(rows, axis=0)) == 8
    assert_close(
        jax.tree.map(lambda x: x[3], (states.params, states.key)), (alone.params, alone.key)
    )


@every_agent
def test_a_sweep_of_rates_and_seeds_traces_once(name):
    class Counted(jaxrl.AGENTS[name]):
        @chex.assert_max_traces(n=1)
        def update(self, state, trajectory, key):
            return super().update(state, trajectory, key)

    def learned(rate, key):
        agent = small(Counted, learning_rate=rate)
        first = jaxrl.init(agent, env, key, steps=100)
        last, _ = run_steps(agent, env, first, 2)
        return sum(
            jnp.abs(a - b).sum()
            for a, b in zip(*map(jax.tree.leaves, (first.params, last.params)), strict=True)
        )

    chex.clear_trace_counter()
    env, rates = env_for(name), jnp.array([0, 1e-4, 1e-3, 1e-2])
    sweep = jax.jit(jax.vmap(jax.vmap(learned, (None, 0)), (0, None)))
    moved = sweep(rates, KEYS[:4])
    assert (moved[0] < 1e-5).all() and (np.diff(moved, axis=0) > 0).all()
    assert sweep(2 * rates, KEYS[4:]).shape == (4, 4)
    assert jax.jit(jax.vmap(learned, (None, 0))).eval_shape(rates[1], KEYS).shape == (8,)


@every_agent
def test_new_numbers_and_equal_objects_compile_nothing(name):
    def everything(rate, seed, steps, **params):
        agent, env = small(name, learning_rate=rate), env_for(name, **params)
        state, _ = jaxrl.step(agent, env, start(agent, env, seed, steps))
        state, _ = jaxrl.step(agent, env, state)
        jaxrl.evaluate(jaxrl.policy(agent, state), env, jax.random.key(seed), 2)
        run = jaxrl.train(agent, env, steps=min(steps, 500), seeds=[seed, seed + 1])
        run.policy(1).act(state.episodes.obs[0])

    with compilations() as compiled:
        everything(1e-3, 0, 100)
        assert compiled
        compiled.clear()
        everything(1, 5, 3_000_000_000)
        everything(np.float64(0.5), 7, 2e2, max_steps_in_episode=7.0)
        everything(np.float32(0.5), 9, 300)
    assert not compiled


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
