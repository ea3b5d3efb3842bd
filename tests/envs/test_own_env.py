import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import envs
from tests.helpers import small


class Tap(envs.Env):
    pay: float = 1.0
    time_limit: int = 3

    def reset(self, key):
        return 0, jnp.ones(1)

    def step(self, key, time, action):
        obs = jnp.ones(1)
        return time + 1, envs.Outcome(obs, obs, self.pay, False, time + 1 >= self.time_limit)


TAP = Tap("Tap", envs.Spaces(envs.Box((1,)), envs.Discrete(2)))


def test_its_fields_are_parameters_to_sweep_store_and_compare(tmp_path):
    vary = {"env.pay": [1.0, 2.0]}
    sweep = jaxrl.sweep(
        small("ppo"), jaxrl.make_env(TAP, time_limit=4), vary, steps=32, out=tmp_path
    )
    np.testing.assert_array_equal([run.returns for run in sweep.runs], [[8], [4]])
    assert {row["task"] for row in jaxrl.compare(tmp_path).rows} >= {"Tap pay=1", "Tap pay=2"}
    with pytest.raises(jaxrl.UsageError, match="time_limit is 3, but was saved as 4"):
        jaxrl.load(tmp_path, env=TAP)


def test_monte_carlo_agents_ask_for_its_bound():
    with pytest.raises(jaxrl.UsageError, match="episode_bound"):
        jaxrl.train(small("reinforce"), TAP, steps=32)
