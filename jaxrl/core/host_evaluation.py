"""Evaluation in an environment on the host."""

import itertools
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxrl.core.acting import restart
from jaxrl.core.agent import Agent
from jaxrl.core.checks import initial_carries
from jaxrl.core.hosting import Act, harmless
from jaxrl.core.state import TrainState
from jaxrl.envs import HostEnv, Simulators

_EPISODES_AT_ONCE = 16


def exploit(
    agent: Agent, state: TrainState, carry: Any, obs: Any, begins: Array, time: Array
) -> Any:
    """The greedy `Act`."""
    carry = restart(begins, initial_carries(agent, state.spaces, len(begins)), carry)
    distribution, carry = agent.distribution(state, carry, obs)
    return None, harmless(state, state.spaces.action.scale(distribution.mode())), carry, None


def play(agent: Agent, env: HostEnv, act: Act, seeds: np.ndarray, max_steps: int) -> np.ndarray:
    """The return of one episode from each of the `seeds` `[..., episodes]`."""
    episodes = seeds.shape[-1]
    rounds = -(-episodes // _EPISODES_AT_ONCE)
    shape = (*seeds.shape[:-1], -(-episodes // rounds))
    simulators, returns = Simulators(env, shape), np.zeros((rounds, *shape), np.float32)
    carry = jax.tree.map(
        lambda x: np.broadcast_to(x, shape + np.shape(x)), agent.initial_carry(env.spaces)
    )
    order = np.resize(np.arange(episodes), (rounds, shape[-1]))
    clock = itertools.count()
    for totals, chosen in zip(returns, order, strict=True):
        simulators.reset(seeds[..., chosen])
        running = np.ones(shape, bool)
        for time in range(max_steps):
            obs = simulators.obs
            _, action, carry, _ = act(carry, obs, np.full(shape, time == 0), np.int32(next(clock)))
            outcome = simulators.step(np.asarray(action))
            finite = np.isfinite(np.asarray(outcome.reward))
            for leaf in (leaf for leaf in jax.tree.leaves(obs) if leaf.dtype.kind == "f"):
                finite &= np.isfinite(leaf).reshape(*shape, -1).all(-1)
            totals += np.where(running, np.where(finite, outcome.reward, np.nan), 0)
            running &= finite & ~(outcome.terminated | outcome.truncated)
            if not running.any():
                break
    simulators.close()
    return np.concatenate(returns, axis=-1)[..., :episodes]
