"""Time limits, seeding and resets through every adapter, on the real packages."""

import sys

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.experiments.storage.parts import is_named
from tests.helpers import same, start

pytestmark = pytest.mark.filterwarnings("ignore:Brax System", "ignore::FutureWarning")

# The name of each one's time limit, and its value for episodes of 3 steps.
LIMITS = {
    "Pendulum-v1": ("max_steps_in_episode", 3),
    "gymnasium/Hopper-v5": ("max_episode_steps", 3),
    "gymnasium/LunarLander-v3": ("max_episode_steps", 3),
    "brax/reacher": ("time_limit", 3),
    "playground/CartpoleBalance": ("time_limit", 3),
}


def distinct(observations):
    return len(np.unique(observations.reshape(len(observations), -1), axis=0))


@pytest.mark.parametrize("name", LIMITS)
def test_time_limits_seeds_and_resets(name):
    agent, (parameter, limit) = jaxrl.A2C(hidden=(), num_envs=4, rollout_length=300), LIMITS[name]
    short, long = (jaxrl.make_env(name, {parameter: steps}) for steps in (limit, 1000))

    def rollout(env, seed):
        return jax.device_get(jaxrl.rollout(agent, env, start(agent, short, seed))[1])

    steps, unlimited, other = rollout(short, 0), rollout(long, 0), rollout(short, 1)
    assert not steps.terminated.any() and steps.obs.dtype == np.float32
    assert (steps.truncated == (np.arange(300) % 3 == 2)[:, None]).all()
    np.testing.assert_allclose(steps.next_obs[2], unlimited.obs[3], atol=1e-6)
    np.testing.assert_array_equal(steps.next_obs[:2], steps.obs[1:3])
    assert distinct(steps.obs[::3, 0]) == 100
    assert distinct(np.concatenate([steps.obs[0], other.obs[0]])) == 8
    assert same(steps, rollout(short, 0)) and is_named(short)


def test_atari_has_the_standard_frames_true_final_ones_and_seeds_that_differ():
    agent = jaxrl.A2C(hidden=(), convolve=False, num_envs=2, rollout_length=60)
    short, long = (
        jaxrl.make_env("gymnasium/ALE/Pong-v5", max_num_frames_per_episode=frames, noop_max=30)
        for frames in (200, 108_000)
    )

    def rollout(env, seed):
        return jax.device_get(jaxrl.rollout(agent, env, start(agent, short, seed))[1])

    steps, unlimited = rollout(short, 0), rollout(long, 0)
    assert steps.obs.shape[2:] == (4, 84, 84) and steps.obs.dtype == np.uint8
    assert short.spaces.observation.stacked and not steps.terminated.any()
    np.testing.assert_array_equal(steps.obs[:, :, 1:], steps.next_obs[:, :, :-1])
    end = steps.truncated[:, 0].argmax()
    np.testing.assert_array_equal(steps.next_obs[end - 1, 0], unlimited.obs[end, 0])
    np.testing.assert_array_equal(steps.next_obs[end, 0, :-1], unlimited.obs[end + 1, 0, :-1])
    assert (steps.next_obs[end, 0] != steps.obs[end + 1, 0]).any()
    assert distinct(np.concatenate([steps.obs[30], rollout(short, 1).obs[30]])) == 4


def test_atari_rewards_are_the_games_own():
    agent = jaxrl.A2C(hidden=(), convolve=False, num_envs=1, rollout_length=200)
    env = jaxrl.make_env("gymnasium/ALE/MsPacman-v5")
    assert jaxrl.rollout(agent, env, start(agent, env))[1].reward.max() >= 10


def test_a_replay_buffer_of_a_million_atari_steps_fits_in_8_gb():
    agent, _ = jaxrl.preset("dqn", "gymnasium/ALE/Pong-v5")
    state = jax.eval_shape(lambda: start(agent, jaxrl.make_env("gymnasium/ALE/Pong-v5"), steps=1e7))
    sizes = [leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state.learner)]
    assert agent.buffer_size == 10**6 and sum(sizes) < 8e9
    # Mnih et al. (2015), with Pong's 6 actions.
    assert sum(leaf.size for leaf in jax.tree.leaves(state.params)) == 1_687_206


@pytest.mark.parametrize("game", ["Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"])
def test_minatar_loses_nothing_as_bits(game):
    env = jaxrl.make_env(f"{game}-MinAtar")
    raw, _ = jax.jit(env.simulator.value.reset)(jax.random.key(0), env.params)
    assert env.spaces.observation.dtype == bool and set(np.unique(raw)) == {0, 1}


def test_brax_wrappers_that_replay_the_first_state_are_refused():
    from brax import envs

    with pytest.raises(jaxrl.UsageError, match="without its AutoResetWrapper"):
        jaxrl.make_env(envs.create("reacher"))


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("Hopper-v5", {}, "did you mean 'gymnasium/Hopper-v5'"),
        ("gymnasium/Hoper-v5", {}, "did you mean 'gymnasium/Hopper-v5'"),
        ("gymnasium/ALE/Pongg-v5", {}, "did you mean 'gymnasium/ALE/Pong-v5'"),
        ("gymnasium/Hopper-v5", {"healthy_rewad": 1}, "did you mean 'healthy_reward'"),
        ("gymnasium/os:Hopper-v5", {}, "import os yourself"),
        ("brax/hoper", {}, "did you mean 'brax/hopper'"),
        ("brax/reacher", {"backed": "mjx"}, "did you mean 'backend'"),
        ("playground/CartpoleBalanc", {}, "did you mean 'playground/CartpoleBalance'"),
        ("playground/CartpoleBalance", {"ctrl_d": 1}, "did you mean 'ctrl_dt'"),
    ],
)
def test_a_misspelt_name_gets_the_nearest(name, changes, message):
    with pytest.raises(jaxrl.UsageError, match=message):
        jaxrl.make_env(name, changes)


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [
        ("gymnasium/Hopper-v5", "mujoco", r"'gymnasium\[mujoco\]'"),
        ("gymnasium/LunarLander-v3", "Box2D", r"'gymnasium\[box2d\]'"),
        ("gymnasium/ALE/Pong-v5", "ale_py", "'ale-py"),
        ("brax/ant", "brax.envs", "'brax"),
        ("playground/CheetahRun", "mujoco_playground", ".*'playground"),
    ],
)
def test_a_missing_extra_gives_the_command_that_installs_it(name, module, package, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(jaxrl.UsageError, match=f"pip install {package}"):
        jaxrl.make_env(name)
