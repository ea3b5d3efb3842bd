"""Times one PPO job on Stable-Baselines3 or, with the interface "sbx", on SBX."""

import os
import time

import torch
from stable_baselines3.common.env_util import make_vec_env
from workloads import HIDDEN, Job

if __name__ == "__main__":
    job = Job.from_command_line()
    if job.cores == "one":
        torch.set_num_threads(1)
        os.environ["PJRT_NPROC"] = "1"
    if job.interface == "sbx":
        from sbx import PPO
    else:
        from stable_baselines3 import PPO
    shape = job.shape
    model = PPO(
        "MlpPolicy",
        make_vec_env(
            job.env.removeprefix("gymnasium/"),
            shape["num_envs"],
            seed=0,
            env_kwargs={"disable_env_checker": True},
        ),
        n_steps=shape["rollout_length"],
        n_epochs=shape["epochs"],
        batch_size=shape["num_envs"] * shape["rollout_length"] // shape["minibatches"],
        policy_kwargs={"net_arch": list(HIDDEN)},
        seed=0,
        device="cpu",
    )
    began = time.perf_counter()
    model.learn(1)  # One rollout and its update, to compile.
    warm, epochs_before = time.perf_counter(), model._n_updates
    model.learn(job.steps)
    seconds = time.perf_counter() - warm
    job.report(
        steps=model.num_timesteps,
        gradient_steps=(model._n_updates - epochs_before) * shape["minibatches"],
        seconds=seconds,
        first_seconds=seconds,
        compile=warm - began,
    )
