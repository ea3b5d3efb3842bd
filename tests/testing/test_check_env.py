import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

import jaxrl
from jaxrl.testing import EnvCheckError, check_env
from tests.gymnasium_envs import TwoStates, two_states
from tests.gymnax_envs import Timer


def timer(change):
    """`change` gets what `step_env` returns, by name."""

    class Broken(Timer):
        def step_env(self, *arguments):
            names = "obs", "state", "reward", "done", "info"
            result = dict(zip(names, super().step_env(*arguments), strict=True))
            return tuple((result | change(**result)).values())

    return Broken()


def host(change, limit=5, **attributes):
    class Broken(TwoStates):
        def step(self, action):
            return change(self, *super().step(action))

    for name, value in attributes.items():
        setattr(Broken, name, value)
    return gymnasium.wrappers.TimeLimit(Broken(), limit) if limit else Broken()


def positions(self, *, seed=None, options=None):
    return 0, {}


BROKEN = {
    "terminates whenever it reaches its time limit": [
        lambda: timer(lambda state, **_: {"done": state.time >= 5}),
        lambda: host(lambda self, obs, reward, *_: (obs, reward, True, False, {}), limit=1),
    ],
    "NaN or infinite reward": [lambda: timer(lambda state, **_: {"reward": 1 / (state.time - 3)})],
    "is not pure": [lambda: timer(lambda **_: {"reward": np.random.rand()})],
    "traced number in Python": [lambda: timer(lambda state, **_: {"reward": float(state.time)})],
    "one reward a step": [
        lambda: timer(lambda **_: {"reward": jnp.ones(2)}),
        lambda: host(lambda self, obs, _, *rest: (obs, [1, 2], *rest)),
    ],
    "from the same seed": [
        lambda: host(lambda self, obs, _, *rest: (obs, np.random.rand(), *rest))
    ],
    "one done flag": [lambda: host(lambda self, *result: result[:4], limit=None)],
    "has no time limit": [TwoStates],
    "outside Discrete": [
        lambda: host(
            lambda self, *_: (3, 0.0, False, False, {}),
            observation_space=spaces.Discrete(3),
            reset=positions,
        )
    ],
    "allows no action": [lambda: host(lambda self, *result: result, action_masks=lambda _: [0, 0])],
}


@pytest.mark.parametrize(
    ("words", "make"), [(w, m) for w, makers in BROKEN.items() for m in makers]
)
def test_a_broken_environment_is_told_what_is_wrong(words, make):
    with pytest.raises(EnvCheckError, match=words) as raised:
        check_env(make(), steps=30)
    assert len(raised.value.failures) == 1


@pytest.mark.parametrize(
    "env", ["CartPole-v1", "gymnasium/Pendulum-v1", two_states, jaxrl.testing.wander()]
)
def test_a_sound_environment_passes(env):
    assert check_env(env, steps=250) is None
