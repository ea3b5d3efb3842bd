import re

import flax.linen as nn
import jax
import numpy as np
import pytest

import jaxrl
from jaxrl import testing
from tests.helpers import env_for, for_agents, same, small, start


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("CartPole-v1", {"hidden": (16, 16), "layer_norm": True}),
        ("CartPole-v1", {"torso": nn.Dense(16)}),
        ("Breakout-MinAtar", {"hidden": (16,)}),
    ],
    ids=["dense", "own", "images"],
)
def test_torsos_compute_in_bfloat16_on_the_same_parameters(env, settings):
    exact, env = small("td-q", **settings), jaxrl.make_env(env)
    mixed, state = exact.replace(precision="bfloat16"), start(exact, env)
    assert same(start(mixed, env).params, state.params)
    q = [jax.jit(agent.q) for agent in (exact, mixed)]
    inputs = state.params, state, state.episodes.obs
    products = re.findall(
        r":(\w+)\[[\d,]+\] = (?:dot|conv)_general", str(q[1].trace(*inputs).jaxpr)
    )
    assert products[0] == "bf16" and products[-1] == "f32"
    error = np.abs(q[1](*inputs) - q[0](*inputs)).max() / np.abs(q[0](*inputs)).max()
    assert 1e-5 < error < 0.03


@for_agents(["ppo", "dqn", "sac"])
def test_parameters_optimiser_and_targets_stay_float32(name):
    agent, env = small(name, precision="bfloat16"), env_for(name)
    after = jax.eval_shape(lambda: jaxrl.step(agent, env, start(agent, env)))
    assert not any(leaf.dtype == jax.numpy.bfloat16 for leaf in jax.tree.leaves(after))


@pytest.mark.thorough
def test_ppo_on_its_defaults_passes_check_agent():
    assert testing.check_agent(jaxrl.PPO(precision="bfloat16"), actions="continuous") is None


def test_values_are_learned_more_finely_than_bfloat16_can_hold_them():
    agent = small("dqn", precision="bfloat16", learning_rate=0.02, normalize_rewards=False)
    run = jaxrl.train(agent, testing.one_step(pay=10.03), steps=32_000, eval_episodes=0)
    assert run.policy().value(1) == pytest.approx(10.03, abs=0.01)  # Its next is 10.0625.
