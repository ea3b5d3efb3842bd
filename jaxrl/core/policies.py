"""A trained policy, apart from the state that trained it."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxrl.core.acting import choose
from jaxrl.core.agent import Agent
from jaxrl.core.checks import typed_key
from jaxrl.core.state import TrainState
from jaxrl.envs import Space
from jaxrl.errors import UsageError


class Policy(struct.PyTreeNode):
    """Maps one raw observation to an action in the environment's units.

    It is a pytree that carries its normaliser and action bounds. Use `jax.vmap` for batches.
    """

    agent: Agent
    state: TrainState

    def act(self, obs: Any, key: Array | None = None) -> Array:
        """The greedy action, or with a `key`, one sampled as in training."""
        return self.step(self._carry_if_optional(), obs, key)[0]

    def value(self, obs: Any, carry: Any = None) -> Array:
        """V, or Q of the greedy action: a scalar in the environment's reward units."""
        return _value(self, self._carry_if_optional() if carry is None else carry, self._one(obs))

    def initial_carry(self) -> Any:
        """The carry with which `step` starts an episode."""
        return self.agent.initial_carry(self.state.spaces)

    def step(self, carry: Any, obs: Any, key: Array | None = None) -> tuple[Array, Any]:
        """`act` for a policy with memory: the action and the next carry."""
        obs = self._one(obs, self.agent.unseen)
        return _step(self, carry, obs, None if key is None else typed_key(key))

    def step_batch(self, carry: Any, obs: Any, key: Array | None = None) -> tuple[Array, Any]:
        """`step` for a batch of carries and observations, `[N, ...]`."""
        if key is not None:
            return choose(self.agent, self.state, carry, obs, key)[1:3]
        distribution, carry = self.agent.distribution(self.state, carry, obs)
        return self.state.spaces.action.scale(distribution.mode()), carry

    def _carry_if_optional(self) -> Any:
        if self.agent.recurrent:
            raise UsageError("this policy has memory; use policy.step(carry, obs)")
        return self.initial_carry()

    def _one(self, obs: Any, unseen: tuple[str, ...] = ()) -> Any:
        """`obs` as arrays, checked, with zeros for any `unseen` part that it lacks."""
        space = self.state.spaces.observation
        if isinstance(obs, Mapping):
            obs = {key: jax.tree.map(jnp.zeros_like, space.spec[key]) for key in unseen} | dict(obs)

        def checked(part: Space, array: Any) -> Array:
            if (array := jnp.asarray(array)).shape != part.spec.shape:
                raise UsageError(
                    f"the policy takes one observation of shape {part.spec.shape}, got "
                    f"{array.shape}; use jax.vmap for a batch"
                )
            return array

        try:
            return space.map(checked, obs)
        except (KeyError, IndexError, TypeError) as error:
            raise UsageError(f"the policy takes an observation {space}: {error!r}") from error


def policy(agent: Agent, state: TrainState) -> Policy:
    """The policy of `state`, without its optimiser, replay and environments."""
    return Policy(agent, state.replace(learner=None, episodes=None, key=None, axis_name=None))


def _batch_of_one(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[None], tree)


@jax.jit
def _step(policy: Policy, carry: Any, obs: Any, key: Array | None) -> tuple[Array, Any]:
    batch = policy.step_batch(_batch_of_one(carry), _batch_of_one(obs), key)
    return jax.tree.map(lambda leaf: leaf[0], batch)


@jax.jit
def _value(policy: Policy, carry: Any, obs: Any) -> Array:
    value = policy.agent.value(policy.state, _batch_of_one(carry), _batch_of_one(obs))
    return value[0] * policy.agent.reward_scale(policy.state)
