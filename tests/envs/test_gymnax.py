import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax import wrappers
from gymnax.environments import spaces
from gymnax.wrappers.purerl import GymnaxWrapper

import jaxrl
from jaxrl.envs import Box, Discrete, environment_names
from tests.gymnax_envs import Params, ScaleReward, Timer
from tests.helpers import (
    assert_close,
    every_agent_if_thorough,
    run_steps,
    small,
    start,
    timer_for,
)

AGENT = small("ppo", rollout_length=12)


def trajectory(env):
    return jaxrl.rollout(AGENT, env, start(AGENT, env))[1]


class OverriddenStep(Timer):
    def step(self, key, state, action, params):
        obs, state, reward, *rest = super().step(key, state, action, params)
        return obs, state, 3 * reward, *rest


@pytest.mark.parametrize(
    ("simulator", "pay"),
    [(Timer(), 1), (wrappers.LogWrapper(ScaleReward(Timer(), 2)), 2), (OverriddenStep(), 3)],
)
def test_time_limits_resets_and_wrappers(simulator, pay):
    steps = jax.tree.map(lambda x: x[:, 0], trajectory(jaxrl.make_env(simulator)))
    time = np.arange(12) % 5
    assert not steps.terminated.any()
    np.testing.assert_array_equal(steps.truncated, time == 4)
    np.testing.assert_array_equal(steps.obs[:, 0], time == 0)
    np.testing.assert_array_equal(steps.next_obs, [[0, 1]] * 12)
    np.testing.assert_array_equal(steps.reward, pay * (time > 0))
    np.testing.assert_array_equal(steps.episode_return, pay * time)


@pytest.mark.parametrize("name", [n for n in environment_names() if not n.startswith("MNIST")])
def test_every_environment_traces_with_a_stable_state(name):
    env = jaxrl.make_env(name)
    fitting = [small(name) for name, cls in jaxrl.AGENTS.items() if cls.fits(env.spaces.action)]
    # The agents take turns; benchmarks/every_environment.py trains every pair.
    for agent in fitting[environment_names().index(name) % 5 :: 5]:
        state = jax.eval_shape(lambda agent=agent: start(agent, env))
        assert jax.eval_shape(jaxrl.step, agent, env, state)[0] == state


def test_spaces_follow_what_is_emitted():
    assert jaxrl.make_env("Catch-bsuite").spaces.observation == Box((10, 5), np.float32)
    assert jaxrl.make_env("FourRooms-misc").spaces.observation.dtype == np.int32
    assert jaxrl.make_env("FrozenLake-misc").spaces.observation == Discrete(16)
    assert jaxrl.make_env("DeepSea-bsuite", size=4).spaces.observation.shape == (4, 4)


def test_the_largest_float_means_unbounded():
    class Unbounded(Timer):
        def action_space(self, params):
            return spaces.Box(jnp.array([0, -3.4e38]), jnp.finfo(jnp.float32).max, (2,))

    space = jaxrl.make_env(Unbounded()).spaces.action
    np.testing.assert_array_equal([space.low, space.high], [[0, -np.inf], [np.inf, np.inf]])


@every_agent_if_thorough
def test_odd_shapes_and_dtypes_give_the_same_result(name):
    def learned(**kinds):
        agent, env = (
            small(name, normalize_observations=True),
            jaxrl.make_env(timer_for(name, **kinds)),
        )
        return run_steps(agent, env, start(agent, env), 3)[0].params

    expected = learned()
    odd = jnp.bool_ if list(jaxrl.AGENTS).index(name) % 2 else jnp.int32
    assert_close(learned(obs_dtype=odd, reward_dtype=jnp.int32, reward_shape=(1,)), expected, 1e-6)


def test_equal_environments_are_equal_pytrees_and_others_are_not():
    def structure(simulator):
        return jax.tree.structure(jaxrl.make_env(simulator))

    assert structure("Pong-misc") == structure(gymnax.make("Pong-misc")[0])
    assert structure(ScaleReward(Timer(), np.ones(()))) == structure(
        ScaleReward(Timer(), np.ones(()))
    )
    assert structure(ScaleReward(Timer(), 2)) != structure(ScaleReward(Timer(), 3))
    assert structure(ScaleReward(Timer(), 2)) != structure(ScaleReward(OverriddenStep(), 2))


def test_parameters_can_be_given_in_any_way():
    ways = [
        jaxrl.make_env(Timer(), Params(pay=2.0)),
        jaxrl.make_env(Timer(), {"pay": 2}),
        jaxrl.make_env(Timer(), Params(pay=7.0), pay=np.float64(2)),
        jaxrl.make_env(Timer()).with_params(pay=2),
    ]
    for env in ways:
        assert env == ways[0] and type(env.params.pay) is np.float32


def test_cartpoles_masses_take_effect():
    heavy = gymnax.make("CartPole-v1")[1].replace(masscart=4.9)
    for env in jaxrl.make_env("CartPole-v1", masscart=4.9), jaxrl.make_env("CartPole-v1", heavy):
        assert env.params.total_mass == pytest.approx(5)
    assert jaxrl.make_env("CartPole-v1").with_params(
        length=2
    ).params.polemass_length == pytest.approx(0.2)
    assert jaxrl.make_env("CartPole-v1", masscart=4.9, total_mass=3).params.total_mass == 3


def test_parameters_and_action_bounds_can_be_vmapped():
    pendulum = jaxrl.make_env("Pendulum-v1")
    envs = jax.vmap(lambda torque: pendulum.with_params(max_torque=torque))(jnp.array([1.0, 5.0]))
    np.testing.assert_array_equal(envs.spaces.action.high, [[1], [5]])


class ForgetsFinalObservation(GymnaxWrapper):
    def step(self, key, state, action, params):
        obs, *rest = self._env.step(key, state, action, params)
        return 2 * obs, *rest


@pytest.mark.parametrize(
    ("arguments", "changes", "message"),
    [
        (["cartpole"], {}, "did you mean 'CartPole-v1'"),
        (["CartPole-v1"], {"gravty": 1}, "did you mean 'gravity'"),
        ([Timer()], {"pey": 1}, "did you mean 'pay'"),
        (["CartPole-v1"], {"gravity": "high"}, "gravity must be a number"),
        (["CartPole-v1"], {"max_steps_in_episode": 0}, "at least 1"),
        ([Timer], {}, "an instance"),
        ([Timer(reward_shape=(2,))], {}, "one reward a step"),
        ([wrappers.LegacyStepAPIWrapper(Timer())], {}, "one done flag hides time limits"),
        ([ForgetsFinalObservation(Timer())], {}, "but not info"),
    ],
)
def test_bad_environments_are_refused(arguments, changes, message):
    with pytest.raises(jaxrl.UsageError, match=message):
        jaxrl.make_env(*arguments, **changes)
