"""Samples from the last rollout, and the three ways to take gradient steps on them."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from jaxrl import blocks
from jaxrl.core import Metrics, TrainState, Trajectory
from jaxrl.errors import UsageError


class Unrolled(struct.PyTreeNode):
    """Observations for an agent with memory: `T·N` in the order of time, after `carry` `[N, ...]`.

    With `next_obs`, they stand for those successors.
    """

    obs: Any
    ended: Array
    carry: Any
    next_obs: Any = None

    @property
    def num_envs(self) -> int:
        """`N`."""
        return len(jax.tree.leaves(self.carry)[0])

    def by_time(self, tree: Any) -> Any:
        """Arrays `[T·N, ...]` as `[T, N, ...]`."""
        return jax.tree.map(lambda leaf: leaf.reshape(-1, self.num_envs, *leaf.shape[1:]), tree)


class Samples(struct.PyTreeNode):
    """Steps `[B, ...]` for `agent.loss`, with everything but `obs` from before the update.

    Attributes:
        target: What the value or Q is regressed on, in units of `reward_scale`.
        advantage: What weighs ∇log π.
        log_prob: log π of the action when it was taken.
        weight: 0 on the padding of whole episodes; its mean is 1.
    """

    obs: Any
    action: Array
    target: Array
    advantage: Any = None
    log_prob: Any = None
    weight: Any = None

    def mean(self, values: Array) -> Array:
        """The mean of `values` `[B]` over the real steps."""
        return (values if self.weight is None else self.weight * values).mean()


def single_step(agent: Any, state: TrainState, batch: Samples) -> tuple[TrainState, Metrics]:
    """One gradient step on `agent.loss`. `state.learner` is the optimiser's state."""
    params, opt_state, metrics = agent.gradient_step(
        state, lambda params: agent.loss(params, state, batch), state.params, state.learner
    )
    return state.replace(params=params, learner=opt_state), agent.report(state, metrics)


def minibatch_steps(
    agent: Any, state: TrainState, batch: Samples, key: Array, part: str | None = None
) -> tuple[TrainState, Metrics]:
    """`agent.epochs` passes of `agent.minibatches` steps, on all parameters or on one `part`."""
    size = batch.obs.num_envs if isinstance(batch.obs, Unrolled) else len(batch.target)
    if size % agent.minibatches:
        raise UsageError(f"minibatches must divide the trajectory's {size} steps")
    order = blocks.permutations(key, agent.epochs, size).reshape(-1, size // agent.minibatches)

    def whole(learned: Any) -> Any:
        return learned if part is None else state.params | learned

    def learn(learning: tuple[Any, Any], rows: Array) -> tuple[Any, Metrics]:
        minibatch = _take(batch, rows)
        learned, opt_state, metrics = agent.gradient_step(
            state, lambda learned: agent.loss(whole(learned), state, minibatch), *learning
        )
        return (learned, opt_state), metrics

    first = state.params if part is None else {part: state.params[part]}
    (learned, opt_state), metrics = blocks.in_turns(
        lambda: jax.lax.scan(learn, (first, state.learner), order),
        params=first,
        samples=len(batch.target) // agent.minibatches,
    )
    metrics = agent.report(state, metrics, len(order))
    return state.replace(params=whole(learned), learner=opt_state), metrics


def _take(batch: Samples, rows: Array) -> Samples:
    """The samples in `rows` or, if they must stay in order, all those of these environments."""
    if not isinstance(steps := batch.obs, Unrolled):
        return jax.tree.map(lambda x: x.at[rows].get(mode="promise_in_bounds"), batch)
    by_time = steps.by_time(batch.replace(obs=steps.replace(carry=None)))
    taken = jax.tree.map(lambda leaf: jax.lax.collapse(leaf[:, rows], 0, 2), by_time)
    return taken.replace(obs=taken.obs.replace(carry=jax.tree.map(lambda x: x[rows], steps.carry)))


def monte_carlo_step(
    agent: Any,
    state: TrainState,
    trajectory: Trajectory,
    samples: Callable[[Trajectory, Array], Samples],
) -> tuple[TrainState, Metrics]:
    """One gradient step on whole episodes. `samples` gets flat steps and their returns G.

    The summed gradient is divided by `steps_per_rollout`. Dividing by the steps that were really
    taken would give short episodes more than their weight.
    """

    @jax.jit  # So that it is traced once.
    def summed(part: Trajectory, after: Array) -> tuple[Any, Array]:
        reward = part.reward / agent.reward_scale(state)
        returns = blocks.monte_carlo_return(
            reward, ended=part.ended, gamma=agent.gamma, after=after
        )
        steps = part.flat()
        assert steps.valid is not None
        weight = steps.valid * (steps.reward.size / jnp.maximum(part.steps, 1))
        batch = samples(steps, returns.ravel()).replace(weight=weight)

        def total(params: Any) -> tuple[Array, Metrics]:
            return optax.tree.scale(part.steps, agent.loss(params, state, batch))

        return blocks.gradient(total, state.params, state.axis_name), returns[0]

    def add(so_far: tuple[Any, Array], part: Trajectory) -> tuple[Any, Array]:
        sums, first_return = summed(part, so_far[1])
        return optax.tree.add(so_far[0], sums), first_return

    after = jnp.zeros(agent.num_envs, jnp.float32)
    zeros = optax.tree.zeros_like(summed.eval_shape(trajectory.part(0), after)[0])
    (grads, metrics), _ = trajectory.fold(
        add, (zeros, after), reverse=True, axis_name=state.axis_name
    )
    grads = optax.tree.scale(1 / agent.steps_per_rollout, grads)
    params, opt_state, norm = agent.apply_gradient(state, grads, state.params, state.learner)
    steps = blocks.mean_over_shards(jnp.float32(trajectory.steps), state.axis_name)
    metrics = optax.tree.scale(1 / jnp.maximum(steps, 1), metrics)
    return state.replace(params=params, learner=opt_state), agent.report(state, metrics | norm)


def check_minibatches(agent: Any) -> None:
    """Refuse `minibatches` that do not divide a rollout."""
    if agent.recurrent and agent.num_envs % agent.minibatches:
        raise UsageError(
            f"minibatches must divide num_envs = {agent.num_envs}, since memory keeps each "
            f"environment's steps together, got {agent.minibatches}"
        )
    if agent.steps_per_rollout % agent.minibatches:
        raise UsageError(
            f"minibatches must divide num_envs × rollout_length = {agent.steps_per_rollout}, "
            f"got {agent.minibatches}"
        )


def check_n_step(agent: Any) -> None:
    """Refuse an `n_step` that no return inside a rollout can reach."""
    if agent.n_step > agent.rollout_length:
        raise UsageError(
            f"n_step must be at most rollout_length = {agent.rollout_length}, got {agent.n_step}"
        )
