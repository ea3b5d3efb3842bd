"""Times one job on Rejax, in Rejax's own virtual environment."""

import os
import time

import jax
from workloads import DQN, ENV, HIDDEN, PPO, Job


def make_algorithm(job: Job):
    import gymnax.wrappers  # It starts the backend, so it comes after the devices are set.
    import rejax

    class Legacy(gymnax.wrappers.LegacyStepAPIWrapper):
        def __deepcopy__(self, memo):
            return self

    env, params = gymnax.make(ENV)
    common = {
        "env": Legacy(env),
        "env_params": params,
        "learning_rate": 3e-4,
        "total_timesteps": job.steps,
        "eval_freq": job.steps,
        "skip_initial_evaluation": True,
    }
    if job.agent == "ppo":
        algorithm = rejax.PPO.create(
            **common,
            num_envs=PPO["num_envs"],
            num_steps=PPO["rollout_length"],
            num_epochs=PPO["epochs"],
            num_minibatches=PPO["minibatches"],
            max_grad_norm=0.5,
            agent_kwargs={"activation": "tanh", "hidden_layer_sizes": HIDDEN},
        )
    else:
        algorithm = rejax.DQN.create(
            **common,
            **DQN,
            buffer_size=job.buffer_size,
            fill_buffer=-1,
            ddqn=False,
            target_update_freq=500,
            polyak=0.0,
            agent_kwargs={"activation": "relu"},  # Its hidden layers are fixed at 64 × 64.
        )
    return algorithm.replace(eval_callback=lambda *_: 0)


def main(job: Job) -> None:
    devices = 1
    if job.cores == "one":
        os.environ["PJRT_NPROC"] = "1"
    elif job.cores == "devices":
        devices = min(job.seeds, os.cpu_count())
        jax.config.update("jax_num_cpu_devices", devices)
    algorithm = make_algorithm(job)

    def train(key):
        state, _ = algorithm.train(key)
        # The parameters are returned so that XLA cannot drop the work.
        nets = [state.actor_ts, state.critic_ts] if job.agent == "ppo" else [state.q_ts]
        return state.global_step, nets[0].step, [net.params for net in nets]

    keys = jax.random.split(jax.random.PRNGKey(0), job.seeds)
    if job.seeds == 1:
        program, keys = jax.jit(train), keys[0]
    elif devices == 1:
        program = jax.jit(jax.vmap(train))
    else:
        program, keys = jax.pmap(jax.vmap(train)), keys.reshape(devices, -1, 2)
    began = time.perf_counter()
    program = program.lower(keys).compile()
    compiled = time.perf_counter()
    jax.block_until_ready(program(keys))
    warm = time.perf_counter()
    steps, gradient_steps, _ = jax.block_until_ready(program(keys))
    seconds = time.perf_counter() - warm
    job.report(
        steps=int(steps.min()),
        gradient_steps=int(gradient_steps.min()),
        seconds=seconds,
        first_seconds=warm - compiled,
        compile=compiled - began,
    )


if __name__ == "__main__":
    main(Job.from_command_line())
