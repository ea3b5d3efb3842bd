import copy
import dataclasses
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxrl
from tests.helpers import env_for, every_agent, start


@every_agent
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gamma": 1.5}, r"gamma must be a number in \[0, 1\], got 1.5"),
        ({"gamma": np.nan}, "gamma must be"),
        ({"gamma": "0.9"}, "gamma must be"),
        ({"gamma": jnp.array([0.5, 2.0])}, "gamma must be"),
        ({"learning_rate": -1e-3}, r"learning_rate must be a number in \[0, inf\)"),
        ({"learning_rate": optax.linear_schedule(1, 0, 10)}, "learning_rate must be a number"),
        ({"num_envs": 0}, r"num_envs must be a whole number in \[1, inf\), got 0"),
        ({"num_envs": 2.5}, "num_envs must be a whole number"),
        ({"hidden": (64, 0)}, "each of hidden must be"),
        ({"normalize_rewards": "no"}, "True or False"),
        ({"activation": "rleu"}, "did you mean 'relu'"),
        ({"learning_rat": 1}, "did you mean 'learning_rate'"),
        ({"optimizer": optax.adam(1e-3)}, "a function of the learning rate"),
        ({"torso": "mlp"}, "flax module"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_bad_settings_are_refused_by_the_constructor_and_by_replace(name, settings, message):
    for make in jaxrl.AGENTS[name], jaxrl.AGENTS[name]().replace:
        with pytest.raises(jaxrl.UsageError, match=message):
            make(**settings)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("ppo", {"minibatches": 7}, "minibatches must divide .* = 1024, got 7"),
        ("ppo", {"minibatches": 1024}, "minibatches must be at most half"),
        ("trpo", {"minibatches": 7}, "minibatches must divide"),
        ("pqn", {"minibatches": 7}, "minibatches must divide"),
        ("trpo", {"minibatches": 1024, "form": "penalty"}, "minibatches must be at most half"),
        (
            "a2c",
            {"num_envs": 1, "rollout_length": 1, "normalize_advantages": True},
            "lone advantage",
        ),
        (
            "a3c",
            {"rollout_length": 1, "normalize_advantages": True},
            "workers must be at most half",
        ),
        ("a3c", {"workers": 3}, "workers must divide num_envs = 8, got 3"),
        ("td-q", {"n_step": 9}, "n_step must be at most rollout_length"),
        ("cacla", {"std": "learned"}, "std must be 'fixed'"),
        ("sac", {"target_entropy": 1}, "target_entropy must be"),
        ("sac", {"buffer_size": 100}, "batch_size must be in"),
        ("dqn", {"buffer_size": 100}, r"batch_size must be in \[1, buffer_size = 100\], got 128"),
        ("dqn", {"buffer_size": 200, "rollout_length": 50}, "rollout_length must be in"),
        ("dqn", {"target_period": 0.5}, "target_period must be a whole number"),
    ],
)
def test_settings_that_do_not_fit_together(name, settings, message):
    with pytest.raises(jaxrl.UsageError, match=message):
        jaxrl.AGENTS[name](**settings)


@every_agent
def test_settings_are_frozen_comparable_and_survive_round_trips(name):
    agent = jaxrl.AGENTS[name](gamma=0.9, hidden=[3, 4], num_envs=8.0)
    with pytest.raises(dataclasses.FrozenInstanceError):
        agent.gamma = 0.5
    again = agent
    for _ in range(5):
        again = pickle.loads(pickle.dumps(copy.copy(type(agent)(**again.settings()))))
    assert again == agent and hash(again) == hash(agent)
    assert again.settings()["gamma"] == 0.9 and "gamma=0.9," in repr(agent)
    assert {type(leaf) for leaf in jax.tree.leaves(agent)} == {np.float32}
    assert all(declared.help for declared in agent.schema.values())


def test_unflattening_skips_validation():
    assert jax.tree.map(lambda _: -1.0, jaxrl.PPO()).gamma == -1.0


def test_a_static_setting_cannot_be_traced():
    with pytest.raises(jaxrl.UsageError, match="epochs fixes a shape"):
        jax.vmap(lambda epochs: jaxrl.PPO(epochs=epochs))(jnp.arange(2))


def test_a_batch_of_agents_needs_vmap():
    with pytest.raises(jaxrl.UsageError, match="gamma holds several values"):
        start(jaxrl.PPO(gamma=[0.9, 0.99]), env_for("ppo"))


def test_a_default_comes_from_the_nearest_class_that_sets_it():
    class Mixin(jaxrl.Agent):
        extra: float = 1.0

    class Mine(Mixin, jaxrl.PPO):
        epochs = 7

    assert Mine().settings() == jaxrl.PPO().settings() | {"extra": 1, "epochs": 7}
    assert jaxrl.PPO().normalize_observations and jaxrl.PQN().activation == "relu"
