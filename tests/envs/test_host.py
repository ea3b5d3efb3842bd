import functools

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import jaxrl
from tests.gymnasium_envs import TwoStates, two_states
from tests.helpers import (
    assert_close,
    compilations,
    each_kind,
    each_way_of_acting,
    same,
    small,
    start,
)

BOX = spaces.Box(np.float32([2, 10]), np.float32([6, 14]))


def host_for(name):
    fits = jaxrl.AGENTS[name].fits(jaxrl.envs.Discrete(2))
    return jaxrl.make_env(
        functools.partial(two_states, spaces.Discrete(2, start=5) if fits else BOX)
    )


@each_way_of_acting
def test_an_agent_trains_on_the_host(name):
    run = jaxrl.train(small(name), host_for(name), steps=64, eval_episodes=2)
    assert run.returns == [4] and run.metrics["episode_return"][0, -1] == 4
    assert run.metrics["episodes"].sum() == run.steps // 20 * 4


@pytest.mark.parametrize("name", ["a2c", "dqn"])
def test_values_are_right_at_time_limits(name):
    settings = {"gamma": 0.9, "learning_rate": 0.03, "hidden": (), "rollout_length": 8}
    more = {"updates_per_rollout": 8, "n_step": 3} if name == "dqn" else {}
    run = jaxrl.train(small(name, **settings, **more), host_for(name), steps=20_000)
    assert [run.policy().value(obs) for obs in np.eye(2)] == pytest.approx([9, 10], abs=0.05)


@each_kind
def test_train_is_the_pure_functions_and_a_seed_is_the_same_in_a_batch(name):
    agent, env = small(name), jaxrl.make_env("gymnasium/CartPole-v1")
    run = jaxrl.train(agent, env, steps=200, seeds=[7, 3])
    state = start(agent, env, seed=3, steps=200)
    while int(state.clock.steps) < 200:
        state, _ = jaxrl.step(agent, env, state)
    assert_close(run.policy(1), jaxrl.policy(agent, state))
    with compilations() as compiled:
        jaxrl.train(agent, jaxrl.make_env("gymnasium/CartPole-v1"), steps=100, seeds=2)
    assert not compiled


def test_a_resumed_run_has_its_learner_exactly_and_new_episodes(tmp_path):
    agent, env = small("dqn"), jaxrl.make_env("gymnasium/CartPole-v1", max_episode_steps=7)
    half = jaxrl.train(
        agent, env, steps=64, seeds=2, log_every=16, out=tmp_path, callback=lambda r: r.steps == 32
    )
    assert same(jaxrl.load(tmp_path).state(1), half.state(1))
    run = jaxrl.resume(tmp_path)
    assert run.metrics["episodes"][0].tolist() == [0, 4, 0, 4] and (run.returns == 7).all()
    assert np.nanmax(run.metrics["episode_length"]) == 7
    assert jaxrl.render(run.policy(), env, tmp_path / "a.gif") == 7


def test_a_sweep_runs_on_the_host():
    vary = {"env.max_episode_steps": [3, 5], "gamma": [0.5, 0.9]}
    sweep = jaxrl.sweep(small("dqn"), jaxrl.make_env("gymnasium/CartPole-v1"), vary, steps=32)
    assert [row["mean"] for row in sweep.table()] == [5, 5, 3, 3]


def test_compiling_a_step_is_a_clear_error():
    agent, env = small("a2c"), host_for("a2c")
    state = start(agent, env)
    attempts = [
        lambda: jax.jit(jaxrl.step)(agent, env, state),
        jax.jit(lambda: jaxrl.rollout(agent, env, state)),
        lambda: jax.jit(jaxrl.evaluate)(jaxrl.policy(agent, state), env, state.key),
    ]
    for attempt in attempts:
        with pytest.raises(jaxrl.UsageError, match="runs on the host"):
            attempt()


class ShortOrLong(TwoStates):
    def reset(self, *, seed=None, options=None):
        first = super().reset(seed=seed)
        self.left = self.np_random.choice([1, 10])
        return first

    def step(self, action):
        self.left -= 1
        return self.obs, np.ones(1, int), self.left == 0, False, {}


def test_evaluation_does_not_favour_short_episodes():
    agent, env = small("a2c"), jaxrl.make_env(ShortOrLong())
    returns = jaxrl.evaluate(jaxrl.policy(agent, start(agent, env)), env, jax.random.key(0), 2001)
    assert returns.shape == (2001,) and returns.mean() == pytest.approx(5.5, abs=0.3)


def test_a_nan_fails_its_seed_alone():
    class Unlucky(TwoStates):
        def step(self, action):
            obs, reward, *rest = super().step(action)
            return obs, np.nan if self.np_random.random() < 0.004 else reward, *rest

    env = jaxrl.make_env(lambda: gymnasium.wrappers.TimeLimit(Unlucky(BOX), 5))
    with pytest.warns(RuntimeWarning, match="the environment gave a NaN"):
        run = jaxrl.train(small("a2c"), env, steps=160, seeds=8, eval_episodes=1)
    assert 0 < len(run.failures) < 8 and (run.returns[run.healthy] == 4).all()


@pytest.mark.parametrize("name", ["Taxi", "Blackjack"])
def test_masks_in_the_info_and_tuples_of_observations(name):
    (id,) = (id for id in gymnasium.registry if id.startswith(name))
    agent, env = small("a2c", rollout_length=50), jaxrl.make_env(f"gymnasium/{id}")
    state, steps = jaxrl.rollout(agent, env, start(agent, env))
    if name == "Taxi":
        mask = np.asarray(steps.obs["action_mask"])
        assert np.take_along_axis(mask, steps.action[..., None], -1).all() and not mask.all()
    else:
        assert jaxrl.policy(agent, state).act(gymnasium.make(id).reset()[0]) in (0, 1)


def test_a_vector_of_your_own_serves_if_it_resets_in_the_same_step():
    def vector(count, mode=AutoresetMode.SAME_STEP):
        return SyncVectorEnv([lambda: gymnasium.make("CartPole-v1")] * count, autoreset_mode=mode)

    agent, named = small("a2c", rollout_length=50), jaxrl.make_env("gymnasium/CartPole-v1")
    own, theirs = (
        jaxrl.rollout(agent, e, start(agent, e))[1] for e in (jaxrl.make_env(vector), named)
    )
    assert same(own, theirs) and own.terminated.any()
    shared = two_states()
    refusals = {
        "SAME_STEP": functools.partial(vector, mode=AutoresetMode.NEXT_STEP),
        "several sizes": vector(2),
        "would lose any change": gymnasium.make("LunarLander-v3"),
        "a new environment on every call": lambda: shared,
        "actions must be": two_states(spaces.Text(3)),
    }
    for message, source in refusals.items():
        with pytest.raises(jaxrl.UsageError, match=message):
            jaxrl.make_env(source)


def test_threads_change_nothing():
    agent = small("a2c", rollout_length=100)
    named, own = map(jaxrl.make_env, ["gymnasium/Hopper-v5", lambda: gymnasium.make("Hopper-v5")])
    threaded, plain = (jaxrl.rollout(agent, env, start(agent, env))[1] for env in (named, own))
    assert same(threaded, plain) and plain.terminated.any()


def test_a_stored_run_knows_your_environment_by_its_arguments(tmp_path):
    class Sized(TwoStates):
        def __init__(self, size):
            super().__init__()
            self.size = size

    def env(size):
        return jaxrl.make_env(gymnasium.wrappers.TimeLimit(Sized(size), 5))

    jaxrl.train(small("a2c"), env(3), steps=16, out=tmp_path)
    assert jaxrl.load(tmp_path, env=env(3)).returns == [4]
    with pytest.raises(jaxrl.UsageError, match=r"'size': 4.*saved as.*'size': 3"):
        jaxrl.load(tmp_path, env=env(4))
