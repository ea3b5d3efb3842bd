"""Trains every agent briefly on every environment that needs no download.

A pair must finish with finite numbers, or be refused because of its actions. Run it again after an
interruption, and it goes on.
"""

import collections
import functools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import jax
import numpy as np
from resumable import remembered

import jaxrl
from jaxrl.envs import environment_names

STEPS = 2000


def outcome(name: str, env_name: str) -> str:
    agent, env = jaxrl.AGENTS[name](), jaxrl.make_env(env_name)
    try:
        run = jaxrl.train(agent, env, steps=STEPS, eval_episodes=2)
    except jaxrl.JaxrlError as error:
        return f"{'failed' if agent.fits(env.spaces.action) else 'refused'}: {error}"
    return "ran" if run.metrics["gradient_steps"].any() and np.isfinite(run.returns) else "failed"


def outcomes(env_name: str) -> list[str]:
    jaxrl.setup(cores=1, cache=False)
    jax.config.update("jax_disable_most_optimizations", True)  # Compiling is nearly all the work.
    return [
        remembered(f"{name} runs on {env_name}", functools.partial(outcome, name, env_name))
        for name in jaxrl.AGENTS
    ]


if __name__ == "__main__":
    names = [name for name in environment_names() if not name.startswith("MNIST")]
    counts: collections.Counter[str] = collections.Counter()
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(os.cpu_count(), context, max_tasks_per_child=1) as pool:
        for env_name, found in zip(names, pool.map(outcomes, names), strict=True):
            for name, result in zip(jaxrl.AGENTS, found, strict=True):
                print(env_name, name, result, flush=True)
                counts[result.partition(":")[0]] += 1
    print(f"{len(names)} environments:", dict(counts))
    raise SystemExit(counts["failed"] > 0)
