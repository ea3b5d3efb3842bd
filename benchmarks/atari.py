"""DQN's Atari preset on Pong, with its full buffer, for a few thousand steps."""

import resource

import jax
import numpy as np

import jaxrl
from jaxrl.experiments.memory import array_bytes

if __name__ == "__main__":
    jaxrl.setup()
    name = "gymnasium/ALE/Pong-v5"
    agent = jaxrl.preset("dqn", name)[0].replace(warmup_steps=1000, target_period=1000)
    run = jaxrl.train(agent, jaxrl.make_env(name), steps=5000, eval_episodes=1)
    states, metrics = run.progress.states, run.metrics
    assert np.isfinite(metrics["loss"]).all() and metrics["episodes"].any()
    print(f"{run}: {metrics['gradient_steps'].sum():,} gradient steps")
    print(f"{run.steps_per_second:.0f} steps/s; last loss {metrics['loss'][0, -1]:.2g}")
    print(f"{sum(leaf.size for leaf in jax.tree.leaves(states.params)):,} parameters")
    print(f"replay of {agent.buffer_size:,}: {array_bytes(states.learner.memory) / 1e9:.2f} GB")
    print(f"process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")
