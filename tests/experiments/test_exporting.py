import json
import subprocess
import sys

import jax
import numpy as np
import pytest
from PIL import Image

import jaxrl
from tests.gymnax_envs import Timer
from tests.helpers import each_way_of_acting, env_for, small, start

ALONE = """
import json, pathlib, sys
sys.modules.update(dict.fromkeys(["jaxrl", "flax", "optax", "chex", "gymnax"]))
import jax, numpy as np
act = jax.export.deserialize(pathlib.Path(sys.argv[1]).read_bytes()).call
print(json.dumps([act(np.float32(obs)).tolist() for obs in json.loads(sys.argv[2])]))
"""


def untrained(name, env):
    return jaxrl.policy(small(name), start(small(name), env))


def test_a_loaded_and_exported_policy_keeps_its_normaliser_and_needs_only_jax(tmp_path):
    env = jaxrl.make_env(Timer(continuous=True), offset=1000)
    trained = jaxrl.train(small("ppo"), env, steps=160, out=tmp_path, eval_episodes=0).policy()
    jaxrl.export(jaxrl.load(tmp_path, env=env).policy(), tmp_path / "policy.jax")
    observations = [[999, 1001], [1000, 1000.5], [1001, 1000]]
    command = [sys.executable, "-c", ALONE, tmp_path / "policy.jax", json.dumps(observations)]
    actions = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    np.testing.assert_allclose(
        actions, [trained.act(obs) for obs in np.float32(observations)], 1e-4
    )
    assert len(np.unique(actions)) == 3


@each_way_of_acting
def test_a_batch_of_samples_is_the_policys(name, tmp_path):
    env, key = env_for(name), jax.random.PRNGKey(3)
    policy = untrained(name, env)
    obs = np.random.default_rng(0).normal(size=(9, *env.spaces.observation.shape)).astype("f")
    jaxrl.export(policy, tmp_path / "p", batch=True, sample=True)
    act = jax.export.deserialize((tmp_path / "p").read_bytes()).call
    expected = list(map(policy.act, obs, jax.random.split(key, 9)))
    np.testing.assert_allclose(act(obs, key), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["CartPole-v1", "Catch-bsuite", "Breakout-MinAtar", Timer()])
def test_a_gif_has_a_frame_for_each_state(name, tmp_path):
    env = jaxrl.make_env(name, max_steps_in_episode=4)
    total = jaxrl.render(untrained("a2c", env), env, tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        first = np.array(gif.convert("RGB"))[30:]
        gif.seek(4)
        assert gif.n_frames == 5 and (np.array(gif.convert("RGB"))[30:] != first).any()
    assert total == {"CartPole-v1": 4, "Timer": 3}.get(env.name, 0)
