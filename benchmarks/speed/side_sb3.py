"""The side of Stable-Baselines3 and of SBX. A way is "sb3" or "sbx", and may add "one thread"."""

import os
import sys
import time

import torch
from speed.work import Work, serve
from stable_baselines3.common.env_util import make_vec_env


def create(way, agent, env, num_envs, **options):
    if "one thread" in way:
        torch.set_num_threads(1)
        os.environ["PJRT_NPROC"] = "1"
    if "sbx" in way:
        import sbx as library
    elif agent == "trpo":
        import sb3_contrib as library
    else:
        import stable_baselines3 as library
    unchecked = {"disable_env_checker": True}
    envs = make_vec_env(env.removeprefix("gymnasium/"), num_envs, seed=0, env_kwargs=unchecked)
    return getattr(library, agent.upper())("MlpPolicy", envs, seed=0, **options)


def same_work(work: Work):
    settings = work.settings
    options = {"n_steps": settings["rollout_length"]}
    if work.agent == "a2c":
        options["use_rms_prop"] = False
    elif work.agent == "ddpg":
        options = {name: settings[name] for name in ("batch_size", "buffer_size")}
        options["learning_starts"] = 0
    else:
        options["batch_size"] = work.steps_per_rollout // settings["minibatches"]
        options["n_epochs" if work.agent == "ppo" else "n_critic_updates"] = settings["epochs"]
    if work.agent == "trpo":
        options["cg_max_steps"] = settings["cg_iterations"]
    options["policy_kwargs"] = {"net_arch": list(settings["hidden"])}
    return create(work.way, work.agent, work.env, settings["num_envs"], **options)


def gradient_steps(model):
    """As the critic's optimiser has counted them."""
    for name in "vf_state", "qf_state":
        if hasattr(model.policy, name):
            return int(getattr(model.policy, name).step)
    optimizer = getattr(model.policy, "critic", model.policy).optimizer
    return max((int(state["step"]) for state in optimizer.state.values()), default=0)


def prepare(work: Work):
    model = same_work(work)

    def run(rollouts):
        before, began = gradient_steps(model), time.perf_counter()
        model.learn(rollouts * work.steps_per_rollout)
        made = gradient_steps(model) - before
        return time.perf_counter() - began, model.num_timesteps, made

    return run


if __name__ == "__main__":
    own = ("sbx-rl", "jax") if "sbx" in sys.argv[1] else ("stable-baselines3", "torch")
    serve(prepare, *own, "gymnasium")
