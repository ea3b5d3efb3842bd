"""What agents that learn from replay share: storing, drawing, warm-up and priorities."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxrl import blocks
from jaxrl.core import Agent, Metrics, TrainState, Trajectory, setting
from jaxrl.core.ranges import COUNT, DELAY, UNIT
from jaxrl.envs import Box, Space, Spaces
from jaxrl.errors import UsageError
from jaxrl.networks.convolution import SMALLEST_SCREEN, image_size

# Keeps a transition with no error from never being drawn again.
_LEAST_PRIORITY = 1e-6


class Batch(blocks.Transition):
    """Windows of k steps, `[B, ...]`, with scaled rewards, γᵏ, and importance weights.

    `noise` is this batch's share of `ReplayAgent.learning_noise`.
    """

    discount: Array
    weight: Array
    noise: Any = None


class Memory(struct.PyTreeNode):
    """The stored transitions, and their priorities if replay is prioritised."""

    replay: blocks.Replay
    priorities: blocks.Priorities | None


class ReplayAgent(Agent):
    """An agent that writes `learn` in place of `update`, and keeps `state.learner.memory`."""

    buffer_size: int = setting(100_000, "transitions that replay holds", COUNT)
    batch_size: int = setting(128, "transitions in each gradient step", COUNT)
    warmup_steps: float = setting(1000, "steps before the first gradient step", DELAY)
    updates_per_rollout: int = setting(1, "gradient steps after each rollout", COUNT)
    n_step: int = setting(1, "rewards in a target before it bootstraps", COUNT)
    prioritized: bool = setting(False, "draw transitions by the size of their TD error")
    priority_alpha: float = setting(0.6, "exponent of the priorities; 0 is uniform", UNIT)
    priority_beta: float = setting(0.4, "first exponent of importance weights; it rises to 1", UNIT)

    def learn(self, state: TrainState, batch: Batch) -> tuple[TrainState, Metrics]:
        """One gradient step. The metrics must hold each sample's `td_error`, `[B]`."""
        raise NotImplementedError

    def learning_noise(self, spaces: Spaces, key: Array) -> Any:
        """Random numbers `[updates_per_rollout, ...]` for `learn`, drawn ahead for speed."""
        return None

    def validate(self) -> None:
        super().validate()
        needs = {
            "batch_size": self.batch_size,
            "num_envs × rollout_length": self.steps_per_rollout,
            "num_envs × n_step": self.num_envs * self.n_step,
        }
        for name, need in needs.items():
            if need > self.buffer_size:
                raise UsageError(
                    f"{name} must be in [1, buffer_size = {self.buffer_size}], got {need}"
                )

    def shares(self, count: int) -> dict[str, int]:
        return super().shares(count) | {
            "batch_size": self.even_share("batch_size", count),
            "buffer_size": -(-self.buffer_size // count),
        }

    def check_budget(self, steps: int) -> None:
        warmup: Any = self.warmup_steps
        if not isinstance(warmup, jax.core.Tracer) and np.asarray(warmup) > steps:
            raise UsageError(
                f"warmup_steps must be at most the budget of {steps} steps, got {int(warmup)}: "
                "the agent would never learn"
            )

    def empty_memory(self, spaces: Spaces) -> Memory:
        """The first `state.learner.memory`."""
        replay = blocks.Replay.empty(
            spaces.observation.spec,
            spaces.action.agent_spec,
            capacity=self.buffer_size,
            num_envs=self.num_envs,
            depths=spaces.observation.map(_frames_in),
        )
        return Memory(
            replay, blocks.Priorities.empty(self.buffer_size) if self.prioritized else None
        )

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        # Warm-up discards its steps instead of branching, which vmap and GPUs make costly.
        warm = state.clock.reaches(self.warmup_steps, within=state.steps_in(trajectory))
        memory, cursor = self._store(state, trajectory)
        state = state.replace(clock=state.clock.replace(cursor=cursor))

        def learn(learning: tuple[Any, Any, Any], draw: Any) -> tuple[Any, Metrics]:
            params, learner, priorities = learning
            slots, batch = self._batch(state, memory.replace(priorities=priorities), *draw)

            def if_warm() -> tuple[Any, Metrics]:
                new, metrics = self.learn(state.replace(params=params, learner=learner), batch)
                return blocks.where(warm, (new.params, new.learner), (params, learner)), metrics

            learned, metrics = blocks.in_turns(if_warm, params=params, samples=self.batch_size)
            error = jnp.abs(metrics.pop("td_error"))
            if (intact := memory.replay.intact(slots)) is not None:
                error, metrics["replay_intact"] = error * intact, jnp.float32(intact).mean()
            if priorities is not None:
                priority = jnp.where(warm, error + _LEAST_PRIORITY, priorities.largest)
                priorities = priorities.set(slots, priority, alpha=self.priority_alpha)
            return (*learned, priorities), metrics

        start = (state.params, state.learner.replace(memory=None), memory.priorities)
        noise = self.learning_noise(state.spaces, jax.random.fold_in(key, 1))
        # A second key would be one more hash on every step of agents that need no noise.
        slots = self._draw_ahead(
            memory, cursor, key if noise is None else jax.random.fold_in(key, 0)
        )
        (params, learner, priorities), metrics = jax.lax.scan(learn, start, (slots, noise))
        learner = learner.replace(memory=memory.replace(priorities=priorities))
        metrics = self.report(state, metrics, warm * self.updates_per_rollout)
        return state.replace(params=params, learner=learner), metrics

    def _store(self, state: TrainState, trajectory: Trajectory) -> tuple[Memory, blocks.Cursor]:
        memory, cursor = state.learner.memory, state.clock.cursor
        priorities = memory.priorities
        if priorities is not None:
            slots = memory.replay.next_slots(cursor, trajectory.reward.size)
            priorities = priorities.add(slots, alpha=self.priority_alpha)
        replay, cursor = memory.replay.add(cursor, trajectory.transitions())
        return Memory(replay, priorities), cursor

    def _draw_ahead(self, memory: Memory, cursor: blocks.Cursor, key: Array) -> Array:
        """Each gradient step's slots or, since priorities change on the way, its random numbers."""
        if memory.priorities is None:
            return cursor.draw(key, (self.updates_per_rollout, self.batch_size))
        shape = (self.updates_per_rollout, len(memory.priorities.levels), self.batch_size)
        return jax.random.uniform(key, shape, jnp.float32)

    def _batch(
        self, state: TrainState, memory: Memory, draw: Array, noise: Any
    ) -> tuple[Array, Batch]:
        if memory.priorities is None:
            slots, weight = draw, jnp.ones(self.batch_size, jnp.float32)
        else:
            beta = blocks.linear_schedule(state.clock.progress, start=self.priority_beta, end=1.0)
            slots, weight = memory.priorities.draw(draw, beta=beta, axis_name=state.axis_name)
        steps, discount = memory.replay.read_n_step(
            state.clock.cursor, slots, n=self.n_step, gamma=self.gamma
        )
        if (intact := memory.replay.intact(slots)) is not None:
            weight *= intact
        steps = steps.replace(reward=steps.reward / self.reward_scale(state))
        return slots, Batch(**vars(steps), discount=discount, weight=weight, noise=noise)


def _frames_in(space: Space) -> int:
    """0 for what is small enough to store twice, which makes a draw one gather."""
    if not isinstance(space, Box) or image_size(space.shape) < SMALLEST_SCREEN:
        return 0
    if jnp.issubdtype(space.dtype, jnp.floating):  # Two copies of a float may round differently.
        return 0
    return space.shape[0] if space.stacked else 1
