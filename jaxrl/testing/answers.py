"""Trains an agent on the probes, and says in words where it misses their known answers."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl import core
from jaxrl.core import Agent, Count
from jaxrl.core.learning import budget, init_unchecked
from jaxrl.envs import Box, Env, Space
from jaxrl.errors import UsageError
from jaxrl.testing import probes

GAMMA = 0.9
_PAY = 2.0
_ACTION_TOLERANCE = 0.2
_FEWEST_TO_CHOOSE = 40_000
# The return with 1 to 5 steps to go, which is all that a Monte Carlo agent can see.
_TO_GO = np.cumsum(GAMMA ** np.arange(5))


def answer_failures(agent: Agent, action: Space, steps: int, tolerance: float) -> list[str]:
    """What `agent`, whose discount is `GAMMA`, gets wrong after `steps` steps on each probe."""
    choices = (3, 5) if isinstance(action, Box) else (0, 2)
    envs = [probes.one_step(action, _PAY), probes.loop(action), probes.two_states(action)]
    envs += [probes.best_action(action, best) for best in choices]
    # An entropy reward would add to the values, but the choice of action needs its exploration.
    plain = agent.replace(temperature=0) if "temperature" in agent.schema else agent
    # Over many epochs, σ shrinks until single steps throw the mean far from the best action.
    to_choose = min(steps, max(steps // getattr(agent, "epochs", 1), _FEWEST_TO_CHOOSE))
    agents = [plain] * 3 + [agent] * 2
    counts = [budget(agent, steps)] * 3 + [budget(agent, to_choose)] * 2
    values, actions, faults = zip(*map(_learn, agents, envs, counts), strict=True)
    for fault in filter(None, faults):
        return [f"fails on a probe: {fault}"]
    failures = [] if values[0] is None else [*_wrong_values(agent, np.array(values), tolerance)][:1]
    chosen = np.ravel(actions[3:])
    if not np.allclose(chosen, choices, rtol=0, atol=_ACTION_TOLERANCE):
        failures.append(
            f"does not learn to take the best action: where it is {choices[0]} and where it is "
            f"{choices[1]}, the greedy policy gives {chosen[0]:.3g} and {chosen[1]:.3g}"
        )
    return failures


@jax.jit
def _learn(agent: Agent, env: Env, steps: Count) -> tuple[Any, Any, Any]:
    state = jax.lax.while_loop(
        lambda state: state.clock.steps < steps,
        lambda state: core.step(agent, env, state)[0],
        init_unchecked(agent, env, jax.random.key(0), steps, None),
    )
    policy = core.policy(agent, state)
    carry = policy.initial_carry()
    try:
        values = jax.vmap(lambda obs: policy.value(obs, carry))(jnp.arange(2))
    except UsageError:  # It has no critic.
        values = None
    return values, policy.step(carry, 1)[0], state.fault


def _wrong_values(agent: Agent, values: np.ndarray, tolerance: float) -> Iterator[str]:
    """From the simplest probe on, since one fault also spoils the answers after it."""
    single, looping, chained = values[0, 1], values[1, 1], values[2]
    forever, chain = 1 / (1 - GAMMA), np.array([GAMMA, 1]) / (1 - GAMMA)
    if agent.whole_episodes:
        forever, chain = _TO_GO.mean(), np.array([GAMMA * _TO_GO[3], _TO_GO[:4].mean()])

    def misses(found: Any, right: Any) -> bool:
        return not np.allclose(found, right, rtol=tolerance, atol=0)

    found = f"one step that pays {_PAY:g} and terminates is worth {single:.3g} to it"
    if single > 3 * _PAY:
        yield f"bootstraps after termination: {found}"
    if not misses(single, _PAY**2):
        yield f"does not divide rewards by `reward_scale`: {found}"
    if misses(single, _PAY):
        yield f"does not learn the value of a single reward: {found}"

    found = (
        f"with γ = {GAMMA}, 1 a step up to a time limit is worth {looping:.3g}, not {forever:.3g}"
    )
    if not agent.whole_episodes and 0.9 * _TO_GO.mean() < looping < _TO_GO[-1]:
        yield f"treats a time limit as termination: {found}"
    if misses(looping, forever):
        yield f"discounts or bootstraps wrongly, or needs more steps: {found}"

    if misses(chained, chain):
        yield (
            "carries values across a reset, by bootstrapping from the next episode's observation "
            f"or not cutting a trace: it learns {chained[0]:.3g} and {chained[1]:.3g} for two "
            f"states that are worth {chain[0]:.3g} and {chain[1]:.3g}"
        )
