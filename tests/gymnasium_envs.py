"""Environments as a user of Gymnasium would write them."""

import gymnasium
import numpy as np
from gymnasium import spaces


class TwoStates(gymnasium.Env):
    """A→B pays 0 and B→B pays 1. It writes every observation into the same array."""

    observation_space = spaces.Box(0, 1, (2,), np.float64)

    def __init__(self, action_space=None):
        self.action_space, self.obs = action_space or spaces.Discrete(2), np.zeros(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs[:] = 1, 0
        return self.obs, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        reward = int(self.obs[1])
        self.obs[:] = 0, 1
        return self.obs, reward, False, False, {}


def two_states(action_space=None):
    return gymnasium.wrappers.TimeLimit(TwoStates(action_space), 5)
