"""Every setting of every agent changes a run that is under way, or is refused in words."""

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

import jaxrl
from tests.helpers import (
    configured,
    env_for,
    every_agent,
    every_agent_if_thorough,
    same,
    small,
    start,
)

# A second form, with continuous actions if they fit, for the settings that the first ignores.
SECOND_FORM = {
    "target": "soft",
    "prioritized": True,
    "quantiles": 3,
    "gsde": True,
    "traces": True,
    "average_reward": True,
    "noise": "ou",
}
NEED_THE_SECOND_FORM = {
    "tau",
    "priority_alpha",
    "priority_beta",
    "quantile_kappa",
    "initial_std",
    "std",
    "gsde",
    "gsde_hold",
    "kl_coef",
    "entropy_coef",
    "trace_lambda",
    "average_reward_rate",
    "ou_theta",
}
NEW_VALUES = {
    "gamma": 0.5,
    "reward_clip": 0.5,
    "learning_rate": 0.001,
    "max_grad_norm": 1e-3,
    "rollout_length": 2,
    "activation": "elu",
    "precision": "bfloat16",
    "epochs": 1,
    "minibatches": 4,
    "gae_lambda": 0.5,
    "q_lambda": 0.1,
    "trace_lambda": 0.1,
    "clip": 1e-4,
    "value_clip": 1e-4,
    "value_coef": 5,
    "critic_rate_ratio": 0.5,
    "entropy_coef": 0.5,
    "initial_std": 0.2,
    "gsde_hold": 1,
    "average_reward_rate": 0.5,
    "max_kl": 1e-4,
    "damping": 1,
    "cg_iterations": 1,
    "kl_coef": 0,
    "form": "gradient",
    "batch_size": 4,
    "warmup_steps": 64,
    "updates_per_rollout": 2,
    "n_step": 2,
    "priority_alpha": 1,
    "priority_beta": 1,
    "epsilon_start": 0.1,
    "epsilon_end": 1,
    "epsilon_fraction": 0.001,
    "target": "none",
    "target_period": 16,
    "tau": 0.5,
    "quantile_kappa": 0,
    "huber_delta": 0.1,
    "noise_std": 0.7,
    "saturation_coef": 100,
    "ou_theta": 1,
    "target_noise": 0,
    "target_noise_clip": 0,
    "actor_delay": 1,
    "temperature": 1,
    "target_entropy": 0.69,
}
NEEDS_A_NEW_STATE = {
    "num_envs": 2,
    "hidden": (8, 8),
    "layer_norm": None,
    "torso": nn.Dense(3),
    "optimizer": optax.sgd,
    "buffer_size": 128,
    "prioritized": None,
    "dueling": None,
    "quantiles": 2,
    "baseline": None,
    "traces": None,
    "gsde": None,
    "std": "state",
    "workers": 2,
    "memory": "gru",
    "share_torso": None,
    "noise": "parameter",
}


# They mean nothing on these tasks; test_structured_spaces.py and test_memory.py have them.
ELSEWHERE = {"convolve", "critic_only", "memory_size"}


def program(agent, env, state):
    return str(jax.jit(jaxrl.step).trace(agent, env, state).jaxpr)


def later(agent, env, state):
    for _ in range(8):
        state, _ = jaxrl.step(agent, env, state)
    return state.params


@every_agent_if_thorough
def test_every_setting(name):
    first = small(name, learning_rate=0.05)
    second = configured(name, first.settings() | SECOND_FORM)
    second = second.replace(
        **{"trpo": {"form": "penalty"}, "cacla": {"form": "gradient", "std": "learned"}}.get(
            name, {}
        )
    )
    continuous = jaxrl.make_env("Pendulum-v1")
    forms = {
        False: (first, env_for(name)),
        True: (second, continuous if second.fits(continuous.spaces.action) else env_for(name)),
    }
    ignored = []
    for setting, declared in first.schema.items():
        if setting in ELSEWHERE:
            continue
        agent, env = forms[setting in NEED_THE_SECOND_FORM]
        state, _ = jaxrl.step(
            agent, env, start(agent, env, steps=400 + 20_000 * agent.whole_episodes)
        )
        if setting == "saturation_coef":
            actor = jax.tree.map(lambda leaf: leaf + 0.7, state.params["actor"])
            state = state.replace(params=state.params | {"actor": actor})
        new = (NEW_VALUES | NEEDS_A_NEW_STATE).get(setting)
        new = not getattr(agent, setting) if declared.kind is bool else new
        refused = setting in NEEDS_A_NEW_STATE or (name, setting) == ("trpo", "form")
        changed = agent.replace(**{setting: "penalty" if refused and setting == "form" else new})
        if refused:
            with pytest.raises(jaxrl.UsageError, match="the state"):
                later(changed, env, state)
        elif setting in jaxrl.Agent.schema and (declared.kind is not float or declared.optional):
            # This spares 90 compilations.
            ignored += [setting] * (program(changed, env, state) == program(agent, env, state))
        elif same(later(changed, env, state), later(agent, env, state)):
            ignored.append(setting)
    assert not ignored


@every_agent
def test_changed_environment_parameters_reach_training_and_evaluation(name):
    agent, env = small(name), env_for(name)
    state, metrics = jaxrl.step(agent, env, start(agent, env))
    assert metrics["episodes"] < agent.steps_per_rollout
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
