"""Scores every agent's defaults on two small tasks, and writes the table in docs/results.md."""

import jax
import jax.numpy as jnp
import numpy as np
from resumable import remembered, write_table

import jaxrl
from jaxrl.envs import Box, Env, Outcome, Spaces

SEEDS, STEPS = 4, 200_000


class PointMass(Env):
    """Move in the plane for 25 steps, by up to 0.2 along each axis, and pay the distance from 0."""

    def reset(self, key):
        position = jax.random.uniform(key, (2,), minval=-1, maxval=1)
        return (jnp.int32(0), position), position

    def step(self, key, state, action):
        time, position = state[0] + 1, jnp.clip(state[1] + action, -2, 2)
        reward = -jnp.linalg.norm(position)
        return (time, position), Outcome(position, position, reward, jnp.bool_(False), time >= 25)


def cell(name: str, env: Env) -> str:
    agent = jaxrl.AGENTS[name]()
    if not agent.fits(env.spaces.action):
        return ""

    def score() -> list[float]:
        jax.clear_caches()
        return jaxrl.train(agent, env, steps=STEPS, seeds=SEEDS, eval_episodes=500).returns.tolist()

    returns = remembered(f"defaults of {name} on {env.name}", score)
    return f"{np.mean(returns):.2f} (worst {np.min(returns):.2f})"


if __name__ == "__main__":
    jaxrl.setup()
    moves = Box((2,), low=np.float32(-0.2), high=np.float32(0.2))
    envs = [
        jaxrl.make_env("Catch-bsuite"),
        PointMass("Point mass", Spaces(Box((2,)), moves), episode_bound=25),
    ]
    rows = [[f"After {STEPS:,} steps", *(env.name for env in envs)]]
    for name in jaxrl.AGENTS:
        rows.append([f"`{name}`", *(cell(name, env) for env in envs)])
        print(*rows[-1], sep="  ", flush=True)
    write_table("defaults", rows)
