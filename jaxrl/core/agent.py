"""What an agent is: settings plus pure functions."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl import blocks
from jaxrl.core.ranges import COUNT, LIMIT, NON_NEGATIVE, POSITIVE, UNIT
from jaxrl.core.settings import Settings, setting
from jaxrl.core.state import TrainState
from jaxrl.core.trajectory import Trajectory
from jaxrl.envs import Box, Discrete, MultiDiscrete, Space, Spaces
from jaxrl.envs.spaces import MASK
from jaxrl.errors import UsageError
from jaxrl.networks import MLP, InBfloat16, Without

Activation = Literal["tanh", "relu", "elu", "gelu", "swish"]
Metrics = dict[str, Array]

_OBS_CLIP = 10.0


class Agent(Settings):
    """The base of all agents. A subclass writes `init`, `distribution` and `update`.

    An agent sees spaces and batches of raw observations, never an environment. In `distribution`,
    `act` and `value`, `state` may be a policy's, whose `learner`, `episodes` and `key` are None.
    """

    gamma: float = setting(0.99, "discount factor", UNIT)
    learning_rate: float = setting(3e-4, "step size of the optimiser", NON_NEGATIVE)
    anneal_learning_rate: bool = setting(False, "lower the step size linearly to 0 over the budget")
    max_grad_norm: float = setting(10.0, "largest global norm of a gradient; inf for none", LIMIT)
    num_envs: int = setting(8, "parallel environments per seed", COUNT)
    rollout_length: int = setting(1, "steps of each environment between updates", COUNT)
    normalize_observations: bool = setting(False, "standardise observations by running statistics")
    normalize_rewards: bool = setting(False, "divide rewards by the running size of the return")
    reward_clip: float | None = setting(None, "learn from rewards clipped to ± this", POSITIVE)
    convolve: bool = setting(True, "put convolutions before the hidden layers, for images")
    hidden: tuple[int, ...] = setting((64, 64), "widths of the hidden layers; none is linear")
    activation: Activation = setting("tanh", "activation of the hidden layers")
    layer_norm: bool = setting(False, "normalise each hidden layer before its activation")
    torso: nn.Module | None = setting(None, "a flax module in place of the hidden layers")
    precision: Literal["float32", "bfloat16"] = setting(
        "float32", "what torsos compute in; parameters, heads and targets stay float32"
    )
    optimizer: Callable[[Any], optax.GradientTransformation] = setting(
        blocks.adam, "makes an optax optimiser from a learning rate"
    )

    action_spaces: ClassVar[tuple[type, ...]] = (Discrete, MultiDiscrete, Box)
    whole_episodes: ClassVar[bool] = False

    def init(self, spaces: Spaces, key: Array) -> tuple[Any, Any]:
        """The first `state.params` and `state.learner`."""
        raise NotImplementedError

    def distribution(
        self, state: TrainState, carry: Any, obs: Any
    ) -> tuple[blocks.Distribution, Any]:
        """The distribution over actions for `obs` `[N, ...]`, and the next `carry`."""
        raise NotImplementedError

    def update(
        self, state: TrainState, trajectory: Trajectory, key: Array
    ) -> tuple[TrainState, Metrics]:
        """Learn from `trajectory`. Metrics are scalars: floats to average, integers to sum."""
        raise NotImplementedError

    def act(self, state: TrainState, carry: Any, obs: Any, key: Any) -> tuple[Array, Any, Any]:
        """Sampled actions `[N, ...]` in the agent's units, the next `carry`, and the extras."""
        distribution, carry = self.distribution(state, carry, obs)
        if (process := self.noise_process()) is not None:
            key, carry = process.draw(carry, distribution, key)
        action = distribution.sample(key)
        return action, carry, self.extras(distribution, action)

    def extras(self, distribution: blocks.Distribution, action: Array) -> Any:
        """What to record of each step in `trajectory.extras`."""
        return None

    def noise_process(self) -> blocks.NoiseProcess | None:
        """What correlates the noise of continuous actions in time. It lives in the carry."""
        return None

    def initial_carry(self, spaces: Spaces) -> Any:
        """One environment's acting state at the start of an episode."""
        if (process := self.noise_process()) is None:
            return None
        if not isinstance(spaces.action, Box):
            raise UsageError(
                f"noise that is correlated in time needs continuous actions, not {spaces.action}"
            )
        return process.start(spaces.action.size)

    def value(self, state: TrainState, carry: Any, obs: Any) -> Array:
        """V, or Q of the greedy action, `[N]`, in units of `reward_scale`."""
        raise UsageError(f"{type(self).__name__} has no critic, so its policy has no value")

    @classmethod
    def fits(cls, space: Space) -> bool:
        """Whether the agent can take actions from `space`."""
        return isinstance(space, cls.action_spaces)

    def check_budget(self, steps: int) -> None:
        """Raise `UsageError` if the agent cannot learn in `steps` environment steps."""

    def shard(self, count: int) -> Self:
        """The agent that each of `count` devices runs, so that together they are this one."""
        if COUNT.integer("shards", count) == 1:
            return self
        changes = self.shares(count)
        try:
            return self.replace(**changes)
        except UsageError as error:
            raise UsageError(f"in each of {count} shards, {error}") from error

    def shares(self, count: int) -> dict[str, int]:
        """The settings that are split over `count` shards, as each of them has them."""
        return {"num_envs": self.even_share("num_envs", count)}

    def even_share(self, name: str, count: int) -> int:
        """The setting `name` over `count`, which must divide it."""
        share, rest = divmod(getattr(self, name), count)
        if rest:
            raise UsageError(f"shards must divide {name} = {getattr(self, name)}, got {count}")
        return share

    def validate(self) -> None:
        if not (self.torso is None or isinstance(self.torso, nn.Module)):
            raise UsageError(f"torso must be an instance of a flax module, got {self.torso!r}")
        if not callable(self.optimizer):
            raise UsageError(
                "optimizer must be a function of the learning rate, such as optax.sgd, "
                "and not the optimiser that it returns"
            )

    @property
    def recurrent(self) -> bool:
        """Whether the policy needs its carry to act."""
        return False

    @property
    def unseen(self) -> tuple[str, ...]:
        """The keys of the observation that the policy does without."""
        return ()

    @property
    def steps_per_rollout(self) -> int:
        """The steps of one rollout over all environments; with whole episodes, the fewest."""
        return self.num_envs * self.rollout_length

    def make_mlp(self, bias_spread: float = 0.0) -> nn.Module:
        """The layers that `hidden`, `activation`, `layer_norm` and `convolve` describe."""
        mlp = MLP(self.hidden, self.activation, self.layer_norm, bias_spread, self.convolve)
        return self.in_precision(mlp)

    def make_torso(self, bias_spread: float = 0.0) -> nn.Module:
        """The user's `torso`, or else the dense layers."""
        return self.make_mlp(bias_spread) if self.torso is None else self.in_precision(self.torso)

    def make_encoder(self) -> nn.Module:
        """What a network of observations and actions puts the observations through first."""
        convolutions = MLP((), layer_norm=self.layer_norm, convolve=self.convolve)
        return self.in_precision(convolutions if self.torso is None else self.torso)

    def in_precision(self, torso: nn.Module) -> nn.Module:
        """`torso`, computing in the agent's `precision`."""
        return torso if self.precision == "float32" else InBfloat16(torso)

    def for_actor(self, torso: nn.Module) -> nn.Module:
        """`torso`, kept from the `unseen` parts of the observation."""
        return Without(torso, self.unseen) if self.unseen else torso

    def is_tabular(self, spaces: Spaces) -> bool:
        """Whether a head sits right on one-hot observations, and so should have no bias."""
        return self.torso is None and not self.hidden and isinstance(spaces.observation, Discrete)

    def init_network(self, network: nn.Module, spaces: Spaces, key: Array, *inputs: Array) -> Any:
        """The first parameters of a `network` that takes a batch of features, and `inputs`."""
        return self.parameters(network.init(key, self.blank_features(spaces), *inputs))

    def blank_features(self, spaces: Spaces) -> Any:
        """What a network takes, for a batch of one."""
        blank = jax.tree.map(lambda x: jnp.zeros((1, *x.shape), x.dtype), spaces.observation.spec)
        return spaces.observation.features(blank)

    def parameters(self, variables: Any) -> Any:
        """The parameters among a network's first `variables`, which must hold nothing else."""
        for collection in variables.keys() - {"params"}:
            raise UsageError(f"a network may hold only parameters, but this one has {collection!r}")
        return variables.get("params", {})

    def apply(
        self, network: nn.Module, params: Any, state: TrainState, obs: Any, *inputs: Array
    ) -> Any:
        """The output of `network` for raw observations `[B, ...]`, and any further `inputs`.

        If that is a distribution over discrete actions, the masked ones are ruled out.
        """
        output = network.apply({"params": params}, self.features(state, obs), *inputs)
        if isinstance(output, blocks.Categorical | blocks.MultiCategorical):
            return output.replace(
                logits=blocks.restrict(output.logits, self.action_mask(state, obs))
            )
        return output

    def features(self, state: TrainState, obs: Any) -> Any:
        """Raw observations as networks see them: float32, one-hot if discrete, else normalised."""

        def of_part(space: Space, array: Array, moments: blocks.Moments | None) -> Array:
            if self.normalize_observations and moments is not None:
                return jnp.clip(moments.standardize(space.features(array)), -_OBS_CLIP, _OBS_CLIP)
            return space.features(array)

        return state.spaces.observation.map(of_part, obs, state.normalizers.obs)

    def action_mask(self, state: TrainState, obs: Any) -> Array | None:
        """Which discrete actions `obs` allows, `[B, actions]`, if it says."""
        return obs[MASK].astype(bool) if MASK in state.spaces.part_names else None

    def flat_steps(self, state: TrainState, trajectory: Trajectory) -> Trajectory:
        """The steps as one batch `[T·N, ...]`, with observations that the networks can take."""
        return trajectory.flat()

    def reward_scale(self, state: TrainState) -> Array | float:
        """What to divide raw rewards by before learning from them."""
        return state.normalizers.returns.root_mean_square() if self.normalize_rewards else 1.0

    def annealed(self, state: TrainState, step_size: Any) -> Any:
        """`step_size`, which `anneal_learning_rate` lowers by the share of the budget spent."""
        return step_size * (1.0 - state.clock.progress if self.anneal_learning_rate else 1)

    def init_optimizer(self, params: Any) -> Any:
        """The optimiser's first state."""
        return self.optimizer(self.learning_rate).init(params)

    def current_optimizer(self, state: TrainState) -> optax.GradientTransformation:
        """The optimiser at the present learning rate."""
        return self.optimizer(self.annealed(state, self.learning_rate))

    def gradient_step(
        self,
        state: TrainState,
        loss: Callable[[Any], tuple[Array, Metrics]],
        params: Any,
        opt_state: Any,
    ) -> tuple[Any, Any, Metrics]:
        """One step on `loss(params) -> (scalar, metrics)`. It adds `loss` and `grad_norm`."""
        grads, metrics = blocks.gradient(loss, params, state.axis_name)
        params, opt_state, norm = self.apply_gradient(state, grads, params, opt_state)
        return params, opt_state, metrics | norm

    def apply_gradient(
        self, state: TrainState, grads: Any, params: Any, opt_state: Any
    ) -> tuple[Any, Any, Metrics]:
        """`blocks.apply_gradient` with this agent's optimiser, schedule and clipping."""
        optimizer = self.current_optimizer(state)
        return blocks.apply_gradient(
            grads, params, opt_state, optimizer=optimizer, max_grad_norm=self.max_grad_norm
        )

    def report(self, state: TrainState, metrics: Metrics, gradient_steps: Any = 1) -> Metrics:
        """The mean of each of the `metrics`, with the `learning_rate` and the `gradient_steps`."""
        return {name: jnp.mean(values) for name, values in metrics.items()} | {
            "learning_rate": self.annealed(state, self.learning_rate),
            "gradient_steps": jnp.int32(gradient_steps),
        }
