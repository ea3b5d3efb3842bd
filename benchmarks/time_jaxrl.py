"""Times one job on jaxrl, through `train` or through a scan of the user's own."""

import math
import time
from functools import partial
from operator import attrgetter

import jax
import numpy as np
from workloads import HIDDEN, Job

import jaxrl
from jaxrl.experiments.devices import devices_for, over_seeds
from jaxrl.networks import convolution


def make_agent(job: Job) -> jaxrl.Agent:
    """Settings that match those of `time_rejax.py`."""
    common = {
        "hidden": HIDDEN,
        "learning_rate": 3e-4,
        "anneal_learning_rate": False,
        "normalize_observations": False,
        "normalize_rewards": False,
    }
    if job.agent == "ppo":
        return jaxrl.PPO(**common | job.shape, value_clip=0.2, entropy_coef=0.01)
    plain = {"double": False, "dueling": False, "n_step": 1, "max_grad_norm": math.inf}
    return jaxrl.DQN(
        **common | job.shape,
        **plain,
        buffer_size=job.buffer_size,
        warmup_steps=0,
        target_period=500,
    )


def through_train(job: Job, agent: jaxrl.Agent, env: jaxrl.envs.Env) -> None:
    train = partial(jaxrl.train, agent, env, steps=job.steps, seeds=job.seeds, eval_episodes=0)
    first_seconds, compile_seconds = attrgetter("train_seconds", "compile_seconds")(train())
    run = train()
    job.report(
        steps=run.steps,
        gradient_steps=int(run.metrics["gradient_steps"][0].sum()),
        seconds=run.train_seconds,
        first_seconds=first_seconds,
        compile=compile_seconds,
    )


def through_scan(job: Job, agent: jaxrl.Agent, env: jaxrl.envs.Env) -> None:
    """One call of one scan.

    "scan" takes the agent and the environment as arguments and stacks the metrics. "stripped" has
    them as constants and keeps one count, so that XLA folds settings and drops the other metrics.
    "plain" is "stripped" without `train`'s devices, shared clock and compiler options.
    """
    length = job.steps // agent.steps_per_rollout

    def run(state: jaxrl.TrainState, arguments: tuple) -> tuple[jaxrl.TrainState, dict]:
        if job.interface == "scan":
            return jax.lax.scan(
                lambda state, _: jaxrl.step(*arguments, state), state, length=length
            )

        def step(now: tuple, _: None) -> tuple[tuple, None]:
            state, metrics = jaxrl.step(agent, env, now[0])
            return (state, now[1] + metrics["gradient_steps"]), None

        state, count = jax.lax.scan(step, (state, 0), length=length)[0]
        return state, {"gradient_steps": count}

    def start(seed: jax.Array) -> jaxrl.TrainState:
        return jaxrl.init(agent, env, jax.random.key(seed), steps=job.steps)

    tuned = job.interface != "plain"
    axes = jaxrl.axes() if tuned else 0
    batch = partial(over_seeds, devices=devices_for(job.seeds)) if tuned else jax.vmap
    options = jaxrl.compiler_options() if tuned else None
    began = time.perf_counter()
    start_all = jax.jit(batch(start, (0,), axes))
    states = start_all(np.arange(job.seeds))
    program = jax.jit(
        batch(run, (axes, None), (axes, 0)), donate_argnums=0, compiler_options=options
    )
    program = program.lower(jax.block_until_ready(states), (agent, env)).compile()
    compiled = time.perf_counter()
    jax.block_until_ready(program(start_all(np.arange(job.seeds)), (agent, env)))
    warm = time.perf_counter()
    states, metrics = jax.block_until_ready(program(states, (agent, env)))
    seconds = time.perf_counter() - warm
    job.report(
        steps=int(np.ravel(states.clock.steps.low)[0]),
        gradient_steps=int(metrics["gradient_steps"][0].sum()),
        seconds=seconds,
        first_seconds=warm - compiled,
        compile=compiled - began,
    )


if __name__ == "__main__":
    job = Job.from_command_line()
    if job.cores != "all":
        jaxrl.setup(cores=1 if job.cores == "one" else None, cache=False)
    if job.interface == "lax":
        convolution.by_slices = convolution.by_lax
    through = through_train if job.interface in ("train", "lax") else through_scan
    through(job, make_agent(job), jaxrl.make_env(job.env))
