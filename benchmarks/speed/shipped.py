"""A peer's whole job on the settings that it ships: train, evaluate once, print the returns.

    python -m speed.shipped WAY AGENT ENV SEEDS [CACHE]

Rejax's settings are those in `configs/gymnax/` of its repository. Stable-Baselines3 and SBX have
those of the RL Baselines3 Zoo.
"""

import json
import sys

_PPO = {
    "agent_kwargs": {"activation": "tanh"},
    **{"num_envs": 5, "num_steps": 100, "num_epochs": 5, "num_minibatches": 5},
    **{"learning_rate": 7.5e-4, "max_grad_norm": 0.5, "total_timesteps": 100_000},
}
_PENDULUM = {"buffer_size": 10_000, "total_timesteps": 10_000, "normalize_observations": True}
REJAX = {
    ("ppo", "CartPole-v1"): _PPO,
    ("ppo", "Acrobot-v1"): _PPO | {"normalize_observations": True},
    ("dqn", "CartPole-v1"): {
        **{"agent": "DuelingQNetwork", "num_envs": 10, "num_epochs": 5, "batch_size": 100},
        **{"buffer_size": 50_000, "fill_buffer": 5000, "total_timesteps": 100_000},
        **{"learning_rate": 1e-3, "max_grad_norm": 10, "polyak": 0.98, "exploration_fraction": 0.5},
    },
    ("sac", "Pendulum-v1"): {
        **_PENDULUM,
        **{"agent_kwargs": {"activation": "swish"}, "fill_buffer": 256},
        **{"learning_rate": 0.01, "polyak": 0.98},
    },
    ("td3", "Pendulum-v1"): {
        **_PENDULUM,
        **{"fill_buffer": 1000, "batch_size": 100},
        **{"learning_rate": 1e-3, "polyak": 0.95, "max_grad_norm": 100},
    },
}
# Steps, environments and options, less the schedules and the normalising that only change returns.
ZOO = {
    ("ppo", "CartPole-v1"): (
        100_000,
        8,
        {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8},
    ),
    ("ppo", "Acrobot-v1"): (1_000_000, 16, {"n_steps": 256, "n_epochs": 4, "gae_lambda": 0.94}),
    ("dqn", "CartPole-v1"): (
        50_000,
        1,
        {
            **{"batch_size": 64, "train_freq": 256, "gradient_steps": 128, "learning_starts": 1000},
            **{"learning_rate": 2.3e-3, "target_update_interval": 10, "buffer_size": 100_000},
            **{"exploration_fraction": 0.16, "policy_kwargs": {"net_arch": [256, 256]}},
        },
    ),
    ("sac", "Pendulum-v1"): (20_000, 1, {"learning_rate": 1e-3}),
    ("td3", "Pendulum-v1"): (
        20_000,
        1,
        {"gamma": 0.98, "learning_starts": 10_000, "policy_kwargs": {"net_arch": [400, 300]}},
    ),
}


def rejax(way, agent, env, seeds, cache=None):
    import jax
    from speed.side_rejax import create, keys_for, use_cores

    if cache:
        jax.config.update("jax_compilation_cache_dir", cache)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
    batch, config = use_cores(way, seeds), REJAX[agent, env]
    once = {"eval_freq": config["total_timesteps"], "skip_initial_evaluation": True}
    algorithm = create(agent, env, **config, **once)
    returns = batch(lambda key, _: algorithm.train(key)[1][1])(keys_for(way, seeds), None)
    return jax.device_get(returns).reshape(seeds, -1).mean(1).tolist()


def zoo(way, agent, env, seeds):
    import numpy as np
    from speed.side_sb3 import create
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.noise import NormalActionNoise

    steps, num_envs, options = ZOO[agent, env]
    if agent == "td3":
        options["action_noise"] = NormalActionNoise(np.zeros(1), np.full(1, 0.1))
    assert seeds == 1
    model = create(way, agent, env, num_envs, **options).learn(steps)
    return [float(evaluate_policy(model, model.get_env(), 10)[0])]


if __name__ == "__main__":
    way, agent, env, seeds, *cache = sys.argv[1:]
    job = zoo if way.startswith("sb") else rejax
    print(json.dumps(job(way, agent, env, int(seeds), *cache)))
