"""Every setting of every agent changes a run that is under way, or is refused in words."""

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

import jaxrl
from tests.helpers import env_for, every_agent, same, small, start

# The settings under which another one matters.
CONTEXT = {
    "tau": {"target": "soft", "prioritized": True, "quantiles": 3},
}
CONTEXT |= dict.fromkeys(("priority_alpha", "priority_beta", "quantile_kappa"), CONTEXT["tau"])
NEW_VALUES = {
    "gamma": 0.5,
    "learning_rate": 0.001,
    "max_grad_norm": 1e-3,
    "rollout_length": 2,
    "activation": "elu",
    "epochs": 1,
    "minibatches": 4,
    "gae_lambda": 0.5,
    "clip": 1e-4,
    "value_clip": 1e-4,
    "value_coef": 5,
    "entropy_coef": 0.5,
    "initial_std": 0.2,
    "batch_size": 4,
    "warmup_steps": 64,
    "updates_per_rollout": 2,
    "n_step": 2,
    "priority_alpha": 1,
    "priority_beta": 1,
    "epsilon_start": 0.1,
    "epsilon_end": 1,
    "epsilon_fraction": 0.01,
    "target": "none",
    "target_period": 16,
    "tau": 0.5,
    "quantile_kappa": 0,
    "huber_delta": 0.1,
}
NEEDS_A_NEW_STATE = {
    "num_envs": 2,
    "hidden": (8, 8),
    "torso": nn.Dense(3),
    "optimizer": optax.sgd,
    "buffer_size": 128,
    "prioritized": True,
    "dueling": True,
    "quantiles": 2,
}


@pytest.mark.parametrize(
    ("name", "setting"), [(name, s) for name, cls in jaxrl.AGENTS.items() for s in cls.schema]
)
def test_a_changed_setting(name, setting):
    agent = small(name, learning_rate=0.05, **CONTEXT.get(setting, {}))
    env = jaxrl.make_env("Pendulum-v1") if setting == "initial_std" else env_for(name)
    state, _ = jaxrl.step(agent, env, start(agent, env, steps=500))

    def later(agent, state=state):
        for _ in range(6):
            state, _ = jaxrl.step(agent, env, state)
        return state.params

    if setting in NEEDS_A_NEW_STATE:
        with pytest.raises(jaxrl.UsageError, match="the state"):
            later(agent.replace(**{setting: NEEDS_A_NEW_STATE[setting]}))
    else:
        old = getattr(agent, setting)
        new = not old if isinstance(old, bool) else NEW_VALUES[setting]
        assert not same(later(agent.replace(**{setting: new})), later(agent))


@every_agent
def test_changed_environment_parameters_reach_training_and_evaluation(name):
    agent, env = small(name), env_for(name)
    state, metrics = jaxrl.step(agent, env, start(agent, env))
    assert metrics["episodes"] == 0
    brief = env.with_params(max_steps_in_episode=1)
    assert jaxrl.step(agent, brief, state)[1]["episodes"] == agent.steps_per_rollout
    policy, key = jaxrl.policy(agent, state), jax.random.key(0)
    assert (
        abs(jaxrl.evaluate(policy, brief, key, 2)) < abs(jaxrl.evaluate(policy, env, key, 2))
    ).all()


def test_changed_action_bounds_reach_the_policy():
    agent, env = (
        small("ppo", learning_rate=0, normalize_observations=False),
        jaxrl.make_env("Pendulum-v1"),
    )
    state, obs = start(agent, env), np.ones(3)
    wider, _ = jaxrl.step(agent, env.with_params(max_torque=6), state)
    np.testing.assert_allclose(
        jaxrl.policy(agent, wider).act(obs), 3 * jaxrl.policy(agent, state).act(obs), 1e-5
    )
