"""Asynchronous advantage actor-critic (Mnih et al. 2016), with the workers in a fixed order."""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from jaxrl import blocks
from jaxrl.agents.a2c import A2C
from jaxrl.core import Metrics, TrainState, Trajectory, setting
from jaxrl.core.ranges import NON_NEGATIVE
from jaxrl.envs import Spaces
from jaxrl.errors import UsageError


class Learner(struct.PyTreeNode):
    """The shared optimiser's state, and each worker's copy of the parameters, `[workers, ...]`."""

    opt_state: Any
    copies: Any


class A3C(A2C):
    """Asynchronous advantage actor-critic: workers learn on stale copies of shared parameters."""

    learning_rate: float = 5e-4
    num_envs: int = 8
    rollout_length: int = 16
    optimizer: Callable[[Any], optax.GradientTransformation] = blocks.rmsprop
    workers: int = setting(0, "workers that share the environments; 0 for one each", NON_NEGATIVE)

    # A trunk is not among its settings.
    memory: ClassVar = "none"  # type: ignore[misc]
    memory_size: ClassVar = 0  # type: ignore[misc]
    share_torso: ClassVar = False  # type: ignore[misc]

    @property
    def worker_count(self) -> int:
        """How many workers there are."""
        return self.workers or self.num_envs

    def validate(self) -> None:
        super().validate()
        if self.num_envs % self.worker_count:
            raise UsageError(f"workers must divide num_envs = {self.num_envs}, got {self.workers}")
        self.check_batches("workers", self.worker_count)

    def shares(self, count: int) -> dict[str, int]:
        """Workers take turns, so each shard has all of them, with a part of their environments."""
        if (each := self.num_envs // self.worker_count) % count:
            raise UsageError(f"shards must divide num_envs / workers = {each}, got {count}")
        return super().shares(count)

    def init(self, spaces: Spaces, key: Array) -> tuple[Any, Learner]:
        params, opt_state = super().init(spaces, key)
        copies = jax.tree.map(lambda x: jnp.broadcast_to(x, (self.worker_count, *x.shape)), params)
        return params, Learner(opt_state, copies)

    def distribution(self, state: TrainState, carry: Any, obs: Any) -> tuple[Any, Any]:
        """Each environment follows its worker's copy. With no learner, all are the shared one."""
        if state.learner is None:
            return super().distribution(state, carry, obs)

        def of_worker(copy: Any, obs: Any) -> Any:
            return self.distribution(state.replace(params=copy, learner=None), None, obs)[0]

        policies = jax.vmap(of_worker)(state.learner.copies, self._by_worker(obs, axis=0))
        return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), policies), carry

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        def gradient(copy: Any, steps: Trajectory) -> tuple[Any, Metrics]:
            own = state.replace(params=copy, learner=None)
            batch = self.batch(own, steps)
            return blocks.gradient(
                lambda params: self.loss(params, own, batch), copy, own.axis_name
            )

        def apply_and_sync(shared: tuple[Any, Any], grads: Any) -> tuple[Any, Any]:
            params, opt_state, norm = self.apply_gradient(state, grads, *shared)
            return (params, opt_state), (params, norm)

        steps = self._by_worker(trajectory.replace(carry=None), axis=1)
        grads, metrics = jax.vmap(gradient, (0, 1))(state.learner.copies, steps)
        (params, opt_state), (copies, norms) = jax.lax.scan(
            apply_and_sync, (state.params, state.learner.opt_state), grads
        )
        metrics = self.report(state, metrics | norms, self.worker_count)
        return state.replace(params=params, learner=Learner(opt_state, copies)), metrics

    def _by_worker(self, tree: Any, axis: int) -> Any:
        """The environments' `axis` split into `[workers, environments of one]`."""
        return jax.tree.map(
            lambda x: x.reshape(*x.shape[:axis], self.worker_count, -1, *x.shape[axis + 1 :]), tree
        )
