"""A trunk below an agent's heads: one torso for all of them, and memory on top of it."""

from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxrl.agents.bases.samples import Samples, Unrolled
from jaxrl.core import Agent, Metrics, TrainState, Trajectory, setting
from jaxrl.core.acting import restart
from jaxrl.core.checks import initial_carries
from jaxrl.core.ranges import COUNT
from jaxrl.envs import Spaces
from jaxrl.errors import UsageError
from jaxrl.networks import MLP, orthogonal


class Encoded(struct.PyTreeNode):
    """What stands for observations once the trunk has seen them."""

    features: Any
    action_mask: Array | None


class WithTrunk(Agent):
    """It comes first among an agent's bases, whose networks and losses then run on the trunk.

    Without memory or a shared torso there is no trunk, and it changes nothing.
    """

    memory: Literal["none", "gru", "lstm"] = setting("none", "a recurrent layer after the torso")
    memory_size: int = setting(64, "width of the recurrent layer", COUNT)

    @property
    def recurrent(self) -> bool:
        return self.memory != "none"

    @property
    def has_trunk(self) -> bool:
        """Whether the parameters have a "trunk"."""
        return self.recurrent

    def validate(self) -> None:
        super().validate()
        if self.recurrent and self.noise_process() is not None:
            raise UsageError("memory and noise that is correlated in time cannot be combined")

    def cell(self) -> nn.RNNCellBase:
        """The recurrent layer."""
        kind = nn.GRUCell if self.memory == "gru" else nn.OptimizedLSTMCell
        return kind(
            self.memory_size, recurrent_kernel_init=lambda key, shape, _: orthogonal(key, shape)
        )

    def make_torso(self, bias_spread: float = 0.0) -> nn.Module:
        """On a trunk, a head needs layers of its own only to take in what the trunk never sees."""
        if not self.has_trunk:
            return super().make_torso(bias_spread)
        return self.make_mlp(bias_spread) if self.unseen else MLP(())

    def trunk_torso(self) -> nn.Module:
        """The torso that all heads share."""
        return self.for_actor(super().make_torso())

    def initial_carry(self, spaces: Spaces) -> Any:
        if not self.recurrent:
            return super().initial_carry(spaces)
        blank = jnp.zeros(self.memory_size, jnp.float32)
        return blank if self.memory == "gru" else (blank, blank)

    def init(self, spaces: Spaces, key: Array) -> tuple[Any, Any]:
        if not self.has_trunk:
            return super().init(spaces, key)
        heads_key, trunk_key = jax.random.split(key)
        params = super().init(spaces, heads_key)[0] | {
            "trunk": self._init_trunk(spaces, trunk_key)[0]
        }
        return params, self.init_optimizer(params)

    def blank_features(self, spaces: Spaces) -> Any:
        if not self.has_trunk:
            return super().blank_features(spaces)
        shapes = jax.eval_shape(lambda: self._init_trunk(spaces, jax.random.key(0))[1])
        return jax.tree.map(jnp.zeros_like, shapes)

    def encode(self, state: TrainState, carry: Any, obs: Any) -> tuple[Any, Any]:
        """`obs` as the heads take it, and the next `carry`. `Unrolled` steps bring their own."""
        if isinstance(obs, Encoded) or not self.has_trunk:
            return obs, carry
        steps, params = obs if isinstance(obs, Unrolled) else None, state.params["trunk"]

        def through_torso(obs: Any) -> Array:
            features: Any = self.trunk_torso().apply(
                {"params": params["torso"]}, self.features(state, obs)
            )
            return features.reshape(len(features), -1)

        def remember(carry: Any, features: Array) -> Any:
            return self.cell().apply({"params": params["cell"]}, carry, features)

        if steps is not None:
            obs = steps.obs
        features, memory = through_torso(obs), None
        if steps is not None:
            fresh = initial_carries(self, state.spaces, steps.num_envs)

            def advance(carry: Any, step: tuple[Array, Array]) -> tuple[Any, Any]:
                carry, output = remember(carry, step[0])
                return restart(step[1], fresh, carry), (carry, output)

            _, outputs = jax.lax.scan(advance, steps.carry, steps.by_time((features, steps.ended)))
            carries, memory = jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), outputs)
            if steps.next_obs is not None:  # A true successor follows the carry before any reset.
                obs, features = steps.next_obs, through_torso(steps.next_obs)
                memory = remember(carries, features)[1]
        elif self.recurrent:
            carry, memory = remember(carry, features)
        features = self._joined(features, memory, self.features(state, obs))
        return Encoded(features, self.action_mask(state, obs)), carry

    def features(self, state: TrainState, obs: Any) -> Any:
        return obs.features if isinstance(obs, Encoded) else super().features(state, obs)

    def action_mask(self, state: TrainState, obs: Any) -> Array | None:
        return obs.action_mask if isinstance(obs, Encoded) else super().action_mask(state, obs)

    def distribution(self, state: TrainState, carry: Any, obs: Any) -> tuple[Any, Any]:
        obs, carry = self.encode(state, carry, obs)
        return super().distribution(state, carry, obs)

    def value(self, state: TrainState, carry: Any, obs: Any) -> Array:
        return super().value(state, carry, self.encode(state, carry, obs)[0])

    def loss(self, params: Any, state: TrainState, batch: Samples) -> tuple[Array, Metrics]:
        """The agent's loss, with one pass through the trunk for all its terms."""
        obs, _ = self.encode(state.replace(params=params), None, batch.obs)
        return super().loss(params, state, batch.replace(obs=obs))  # type: ignore[misc]

    def flat_steps(self, state: TrainState, trajectory: Trajectory) -> Trajectory:
        steps = trajectory.flat()
        if not self.recurrent:
            return steps
        carry = trajectory.carry
        if carry is None:  # A trajectory from elsewhere begins with no memory.
            carry = initial_carries(self, state.spaces, self.num_envs)
        unrolled = Unrolled(steps.obs, steps.ended, carry)
        return steps.replace(obs=unrolled, next_obs=unrolled.replace(next_obs=steps.next_obs))

    def _init_trunk(self, spaces: Spaces, key: Array) -> tuple[Any, Any]:
        """Its parameters, and its output for one observation."""
        (torso_key, cell_key), seen = jax.random.split(key), super().blank_features(spaces)
        features, torso = self.trunk_torso().init_with_output(torso_key, seen)
        params, memory = {"torso": self.parameters(torso)}, None
        features = features.reshape(1, -1)
        if self.recurrent:
            carry = initial_carries(self, spaces, 1)
            (_, memory), cell = self.cell().init_with_output(cell_key, carry, features)
            params["cell"] = cell["params"]
        return params, self._joined(features, memory, seen)

    def _joined(self, features: Array, memory: Array | None, seen: Any) -> Any:
        """The heads also get the torso's features, so the present need not pass through memory."""
        if memory is not None:
            features = jnp.concatenate([features, memory], axis=1)
        return {"": features} | {key: seen[key] for key in self.unseen} if self.unseen else features
