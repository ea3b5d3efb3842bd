"""Environments and wrappers as a user of gymnax would write them."""

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces
from gymnax.wrappers.purerl import GymnaxWrapper


@struct.dataclass
class State(environment.EnvState):
    luck: jax.Array


@struct.dataclass
class Params(environment.EnvParams):
    max_steps_in_episode: int = 5
    pay: float = 1.0
    scale: float = 1.0
    offset: float = 0.0
    bad_time: int = -1
    bad_chance: float = 1.0
    bad_obs: float = 0.0
    bad_reward: float = 0.0


class Timer(environment.Environment):
    """Observes whether the episode has just begun, and pays `pay` on every step but the first."""

    def __init__(
        self, obs_dtype=jnp.float32, reward_dtype=jnp.float32, reward_shape=(), continuous=False
    ):
        self.continuous = continuous
        self.obs_dtype, self.reward_dtype, self.reward_shape = obs_dtype, reward_dtype, reward_shape

    @property
    def default_params(self):
        return Params()

    def observe_time(self, time, params):
        return params.offset + params.scale * jnp.array([time == 0, time > 0])

    def reset_env(self, key, params):
        state = State(time=0, luck=jax.random.uniform(key))
        return self.observe_time(0, params).astype(self.obs_dtype), state

    def step_env(self, key, state, action, params):
        time = state.time + 1
        bad = (time == params.bad_time) & (state.luck < params.bad_chance)
        obs = self.observe_time(time, params) + jnp.where(bad, params.bad_obs, 0)
        reward = params.pay * (time > 1) + jnp.where(bad, params.bad_reward, 0)
        reward = jnp.full(self.reward_shape, reward, self.reward_dtype)
        return obs.astype(self.obs_dtype), state.replace(time=time), reward, jnp.bool_(False), {}

    def action_space(self, params):
        return spaces.Box(-1, 1, (1,)) if self.continuous else spaces.Discrete(2)

    def observation_space(self, params):
        return spaces.Box(0, 1, (2,))


class ScaleReward(GymnaxWrapper):
    def __init__(self, env, factor):
        super().__init__(env)
        self.factor = factor

    def step(self, key, state, action, params):
        obs, state, reward, *rest = self._env.step(key, state, action, params)
        return obs, state, self.factor * reward, *rest
