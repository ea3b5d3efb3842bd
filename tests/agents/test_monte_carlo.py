import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import testing
from tests.gymnax_envs import Timer
from tests.helpers import assert_close, for_agents, small, start

monte_carlo = for_agents(["monte-carlo-q", "reinforce"])


def test_each_environment_runs_whole_episodes_until_it_has_its_steps():
    agent, env = small("reinforce", num_envs=32), testing.short_or_long()
    state, trajectory = jaxrl.rollout(agent, env, start(agent, env))
    valid, ended = np.array(trajectory.valid), np.array(trajectory.ended)
    lengths = valid.sum(0)
    np.testing.assert_array_equal(valid, np.arange(len(valid))[:, None] < lengths)
    assert set(lengths) == {4, 100, 101, 102, 103}
    assert ended[lengths - 1, np.arange(32)].all() and not trajectory.reward[~valid].any()
    state, metrics = jaxrl.update(agent, state, trajectory)
    assert int(state.clock.steps) == state.normalizers.obs.count == lengths.sum()
    assert metrics["episode_length"] * metrics["episodes"] == pytest.approx(lengths.sum())
    assert state.normalizers.obs.mean == 1 and not state.episodes.totals.any()


@monte_carlo
def test_long_episodes_keep_their_weight(name):
    """Of 101 steps, one has a return of 1 and the others 1 to 100: a mean of 50.01, not 25.75."""
    agent = small(name, gamma=1, hidden=(), learning_rate=0.02, num_envs=1, rollout_length=1)
    run = jaxrl.train(agent, testing.short_or_long(), steps=200_000, eval_episodes=0)
    assert run.policy().value(np.ones(1)) == pytest.approx(50.01, abs=1.5)


def test_the_work_follows_the_real_steps_and_not_the_time_limit():
    """Callbacks count the parts that run, even under vmap, where a `cond` might run them all."""
    acted, learned = [], []

    class Watched(jaxrl.MonteCarloQ):
        def extras(self, distribution, action):
            jax.debug.callback(lambda: acted.append(1))

        def loss(self, params, state, batch):
            jax.debug.callback(lambda: learned.append(1))
            return super().loss(params, state, batch)

    agent, env = small(Watched, rollout_length=20), jaxrl.make_env("Catch-bsuite")
    states = jax.jit(jax.vmap(lambda seed: jaxrl.step(agent, env, start(agent, env, seed))[0]))
    assert states(np.arange(3)).clock.steps.read().tolist() == [27 * 4] * 3
    jax.effects_barrier()
    assert (len(acted), len(learned)) == (32, 2)


def test_each_seed_reports_the_steps_that_it_ran():
    run = jaxrl.train(small("reinforce"), jaxrl.make_env("CartPole-v1"), steps=500, seeds=7)
    ran = [int(run.state(index).clock.steps) for index in range(7)]
    assert run.steps_by_seed.tolist() == ran and len(set(ran)) > 1 and run.steps == min(ran) >= 500
    logged = np.nansum(run.metrics["episodes"] * run.metrics["episode_length"], axis=1)
    np.testing.assert_allclose(logged, ran, rtol=1e-5)


def test_a_time_limit_may_grow_in_the_middle_of_a_run():
    agent, env = small("reinforce"), jaxrl.make_env(Timer())
    state, metrics = jaxrl.step(
        agent, env.with_params(max_steps_in_episode=3000), start(agent, env)
    )
    assert metrics["episode_length"] == 3000 and not state.fault


def test_an_episode_that_outlasts_its_bound_fails_the_seed():
    env = testing.loop().replace(time_limit=np.int32(5000))
    with pytest.raises(jaxrl.NonFiniteError, match="did not end within its time limit"):
        jaxrl.train(small("reinforce"), env, steps=100, eval_episodes=0)


@monte_carlo
def test_an_environment_with_no_time_limit_is_refused(name):
    with pytest.raises(jaxrl.UsageError, match="needs a time limit"):
        start(small(name), jaxrl.make_env(Timer(), max_steps_in_episode=np.inf))


def test_a_users_episodes_need_no_mask_and_their_padding_is_ignored():
    agent, env = small("reinforce", discount_steps=True), testing.two_states()
    state, trajectory = jaxrl.rollout(agent, env, start(agent, env))
    expected, steps = jaxrl.update(agent, state, trajectory)[0], trajectory.transitions()
    whole = jaxrl.Trajectory(**vars(jax.tree.map(lambda leaf: leaf[:5], steps)))
    padded = jaxrl.Trajectory(**vars(steps), valid=trajectory.valid)
    for own in whole, padded.replace(reward=jnp.where(padded.valid, padded.reward, np.nan)):
        assert_close(jaxrl.update(agent, state, own)[0], expected)
    assert jaxrl.update(agent, state, jax.tree.map(lambda leaf: leaf[:4], whole))[0].fault
    with pytest.raises(jaxrl.UsageError, match="cannot mask steps"):
        jaxrl.update(small("ppo"), start(small("ppo"), env), padded)


def test_episodes_that_cannot_fit_in_memory_are_refused():
    env = jaxrl.make_env("CartPole-v1", max_steps_in_episode=1_000_000)
    with pytest.raises(jaxrl.UsageError, match=r"needs [\d,.]+ GB.*the time limit"):
        jaxrl.train(jaxrl.Reinforce(num_envs=10_000), env, steps=1000, seeds=8)
