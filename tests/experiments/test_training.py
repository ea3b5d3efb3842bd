import functools
import json

import jax
import numpy as np
import optax
import pytest
from gymnax.wrappers.purerl import GymnaxWrapper

import jaxrl
from jaxrl import testing
from tests.gymnax_envs import Timer
from tests.helpers import (
    PROGRAMS,
    assert_close,
    compilations,
    each_kind,
    env_for,
    every_agent,
    every_agent_if_thorough,
    flat,
    run_steps,
    same,
    small,
    start,
    timer_for,
)


class CountsSteps(GymnaxWrapper):
    def reset(self, key, params):
        obs, state = self._env.reset(key, params)
        return obs, (state, 0)

    def step(self, key, state, action, params):
        obs, inner, *rest = self._env.step(key, state[0], action, params)
        return obs, (inner, state[1] + 1), *rest


@every_agent
def test_train_is_the_pure_functions_on_seeds_that_differ(name):
    agent, env, seeds = small(name), env_for(name), [7, 3, 2**32 - 1, 0, 1, 2, 4]  # 7 on 2 devices
    run = jaxrl.train(agent, env, steps=96, seeds=seeds, log_every=96)
    state, log = start(agent, env, seed=3, steps=96), []
    while int(state.clock.steps) < 96:
        state, metrics = jaxrl.step(agent, env, state)
        log.append((metrics["loss"], metrics["gradient_steps"]))
    assert_close((run.state(1).params, run.state(1).key), (state.params, state.key))
    assert_close(run.policy(1), jaxrl.policy(agent, state))
    assert run.returns.shape == (7,) and run.steps_by_seed[1] == int(state.clock.steps)
    assert_close(run.metrics["loss"][1], np.mean(log, 0)[:1])
    assert run.metrics["gradient_steps"][1] == np.sum(log, 0)[1]
    for part in lambda state: state.params, lambda state: state.episodes.obs:
        starts = [flat(part(start(agent, env, seed))) for seed in seeds]
        assert len(np.unique(starts, axis=0)) == 7
    assert int(jaxrl.step(agent, env, run.state(-1))[0].clock.steps) > run.steps_by_seed[-1]
    with pytest.raises(IndexError):
        run.policy(7)


@every_agent_if_thorough
def test_logging_and_evaluating_change_neither_the_result_nor_the_count(name):
    agent, env = small(name, num_envs=7), jaxrl.make_env(CountsSteps(timer_for(name)))
    looks = []

    def evaluate(run):
        jaxrl.evaluate(run.policy(), env, jax.random.key(0), 2)
        looks.append(run.steps)

    train = functools.partial(jaxrl.train, agent, env, steps=10_000, eval_episodes=0)
    quiet, logged, busy = train(log_every=10**9), train(), train(log_every=100, callback=evaluate)
    assert same(quiet.state(), busy.state()) and same(logged.state(), busy.state())
    np.testing.assert_equal(logged.metrics, busy.metrics)
    assert 10_000 <= busy.steps < 10_000 + 7 * (5 if agent.whole_episodes else 4)
    assert busy.steps == busy.state().episodes.env_state[1].sum() == int(busy.state().clock.steps)
    assert (len(quiet.log), len(busy.log)) == (1, 100)
    assert set(busy.metrics.get("steps_taken", busy.metrics["step"]).ravel()) <= set(looks)


@each_kind
@pytest.mark.parametrize("seeds", [1, 3])
def test_a_run_compiles_each_of_its_programs_once(name, seeds):
    agent, env = small(name, hidden=(3,)), env_for(name)
    with compilations() as compiled:
        jaxrl.train(agent, env, steps=160, seeds=seeds)
    assert sorted(event["fun_name"] for event in compiled) == PROGRAMS


def test_logged_returns_weigh_each_episode_once():
    agent, env = small("ppo"), testing.short_or_long()
    run = jaxrl.train(agent, env, steps=1600, log_every=1600, eval_episodes=0)
    _, metrics = run_steps(agent, env, start(agent, env, steps=1600), 100)
    mean = np.average(metrics["episode_return"], weights=metrics["episodes"])
    assert run.metrics["episode_return"].item() == pytest.approx(mean, rel=1e-5)
    assert np.isnan(
        jaxrl.train(agent, env, steps=1600, log_every=16).metrics["episode_return"]
    ).any()


@every_agent
@pytest.mark.parametrize(
    "bad", [{"bad_obs": np.inf}, {"bad_obs": -np.inf}, {"bad_reward": np.inf}], ids=str
)
def test_a_bad_number_names_the_seed_and_the_step(name, bad):
    env = jaxrl.make_env(CountsSteps(timer_for(name)), bad, bad_time=7, max_steps_in_episode=10)
    with pytest.raises(
        jaxrl.NonFiniteError, match=r"seed 5 failed: the environment .* at step 49$"
    ):
        jaxrl.train(small(name, num_envs=7), env, steps=1000, seeds=[5])


@each_kind
def test_other_seeds_finish_and_a_failed_one_is_never_averaged_in(name, tmp_path):
    class NotANumber(Timer):
        def step_env(self, key, state, action, params):
            return super().step_env(key, state, action, params.replace(bad_reward=np.nan))

    env = jaxrl.make_env(NotANumber(), bad_time=3, bad_chance=0.03)
    with pytest.warns(RuntimeWarning, match=r"seed \d failed"):
        run = jaxrl.train(small(name), env, steps=96, seeds=8, eval_episodes=1, out=tmp_path)
    failed = min(run.failures)
    assert 0 < len(run.failures) < 8 and run.steps >= 96
    np.testing.assert_array_equal(run.returns, np.where(run.healthy, 4, np.nan))
    assert run.mean_return().mean == 4
    assert (
        np.isnan(run.metrics["loss"][failed, -1])
        and np.isfinite(run.metrics["loss"][run.healthy]).all()
    )
    with pytest.raises(jaxrl.NonFiniteError, match=f"seed {failed} failed"):
        run.policy(failed)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["returns"][failed] is None and str(failed) in summary["failures"]


@pytest.mark.parametrize(
    ("steps", "message"), [(160, "the update .* step 32"), (16, "the parameters")]
)
def test_divergence_is_reported_even_on_the_last_step(steps, message):
    def explode(learning_rate):
        return optax.scale(np.inf)

    with pytest.raises(jaxrl.NonFiniteError, match=message):
        jaxrl.train(small("dqn", optimizer=explode), testing.loop(), steps=steps)


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"buffer_size": 10**9}, {"seeds": 1000}, r"1000 seed\(s\) needs 48,000\.\d GB"),
        ({"buffer_size": 10**13}, {}, r"needs 480,000\.0 GB"),
        ({"warmup_steps": 5000}, {}, "warmup_steps must be at most the budget of 2000 steps"),
        ({}, {"seeds": 0}, "seeds must be a whole number"),
        ({}, {"seeds": [1, 1]}, "different numbers"),
        ({}, {"seeds": [-1]}, "each seed must be"),
        ({}, {"log_every": 0}, "log_every must be"),
    ],
)
def test_bad_input_is_refused_before_compiling(settings, options, message):
    env = env_for("dqn")
    with compilations() as compiled, pytest.raises(jaxrl.UsageError, match=message):
        jaxrl.train(jaxrl.DQN(**settings), env, steps=2000, **options)
    assert not compiled
