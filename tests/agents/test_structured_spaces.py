import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import jaxrl
from jaxrl import blocks
from jaxrl.envs import Box, Dict, Discrete, Env, MultiBinary, MultiDiscrete, Outcome, Spaces
from tests.helpers import (
    CONTINUOUS,
    DISCRETE,
    every_agent_if_thorough,
    small,
    space_for,
    start,
)

DISCRETE_AGENTS = [name for name, cls in jaxrl.AGENTS.items() if cls.fits(DISCRETE)]
WITH_CRITIC = [name for name, cls in jaxrl.AGENTS.items() if "critic_only" in cls.schema]


class Everything(Env):
    """Every kind of observation, at random. A masked action pays NaN, which fails the seed."""

    def reset(self, key):
        def draw(space):
            values = jax.random.randint(
                jax.random.fold_in(key, space.spec.size), space.spec.shape, 0, 2
            )
            return values.astype(space.spec.dtype)

        obs = self.spaces.observation.map(draw)
        if "action_mask" in obs:
            obs["action_mask"] = obs["action_mask"].at[obs["index"]].set(True)
        return (jnp.int32(0), obs), obs

    def step(self, key, state, action):
        (time, obs), (_, new) = state, self.reset(key)
        reward = (
            jnp.where(obs["action_mask"][action], 1.0, jnp.nan) if "action_mask" in obs else 1.0
        )
        return (time + 1, new), Outcome(new, new, jnp.float32(reward), jnp.bool_(False), time >= 4)


def everything(action, image=(5, 6, 2)):
    parts = {
        "image": Box(image, np.uint8),
        "index": Discrete(2),
        "nested": Dict((MultiDiscrete((2, 3)), Box((3,)))),
        "secret": Box((7,)),
    }
    if isinstance(action, Discrete):
        parts["action_mask"], action = Box((4,), np.bool_), Discrete(4)
    return Everything("everything", Spaces(Dict(parts), action), episode_bound=5)


@every_agent_if_thorough
def test_dicts_images_and_masks_and_a_critic_that_sees_more(name):
    more = {"critic_only": ["secret"]} if name in WITH_CRITIC else {}
    agent, env = small(name, **more), everything(space_for(name))
    state = first = start(agent, env)
    for _ in range(12):
        state, metrics = jaxrl.step(agent, env, state)
    assert not state.fault and metrics["episode_return"] == 5
    changed = jax.tree.map(lambda a, b: (a != b).any(), first.params, state.params)
    assert all(moved for path, moved in jax.tree.leaves_with_path(changed) if "Conv" in str(path))
    assert "Convolution" in str(jax.tree.structure(state.params))
    if more:
        policy, obs = jaxrl.policy(agent, state), env.reset(jax.random.key(0))[1]
        told, rest = obs | {"secret": obs["secret"] + 9}, {k: obs[k] for k in obs if k != "secret"}

        def outputs(obs):
            batch = jax.tree.map(lambda leaf: leaf[None], obs)
            return jax.tree.leaves(agent.distribution(policy.state, None, batch)[0])[
                0
            ], policy.value(obs)

        (acts, value), (other_acts, other_value) = map(jax.jit(outputs), (obs, told))
        assert (acts == other_acts).all() and value != other_value
        assert policy.act(rest) == policy.act(obs)


class Forbidden(Env):
    """One state that pays 1 and never allows action 1."""

    def reset(self, key):
        return jnp.int32(0), {"action_mask": jnp.array([True, False, True])}

    def step(self, key, state, action):
        obs = self.reset(key)[1]
        return state + 1, Outcome(obs, obs, jnp.float32(1), jnp.bool_(False), state >= 4)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("dqn", {}),
        ("dqn", {"double": False, "quantiles": 2}),
        ("pqn", {}),
        ("td-q", {}),
        ("td-q", {"sarsa": True}),
    ],
    ids=str,
)
def test_a_td_target_never_takes_a_masked_actions_value(name, settings):
    env = Forbidden("forbidden", Spaces(Dict({"action_mask": Box((3,), np.bool_)}), Discrete(3)))
    agent = small(name, hidden=(), gamma=0.5, learning_rate=0, normalize_rewards=False, **settings)
    state = start(agent, env)
    bias = np.tile(np.float32([2, 1000, 2]), settings.get("quantiles", 1))  # Q = 1 + 0.5·Q
    params = {"q": {"kernel": 0 * state.params["q"]["kernel"], "bias": bias}}
    state = state.replace(params=params)
    if name == "dqn":
        state = state.replace(learner=state.learner.replace(target_params=params))
    _, metrics = jaxrl.step(agent, env, state)
    assert (metrics["loss"], metrics["q"]) == (0, 2)


def test_epsilon_spreads_over_the_allowed_actions():
    q = blocks.restrict(jnp.array([1.0, 9, 2, 0]), jnp.array([True, False, True, False]))
    np.testing.assert_allclose(blocks.EpsilonGreedy(q, 0.5).probs(), [0.25, 0, 0.75, 0])


def test_several_choices_are_independent_softmaxes():
    logits, other = np.random.default_rng(0).normal(size=(2, 6)).astype("f")
    policy = blocks.MultiCategorical(jnp.array(logits), (2, 3, 1))
    ours, theirs = (
        [special.softmax(x) for x in np.split(both, [2, 5])] for both in (logits, other)
    )
    assert policy.log_prob(jnp.array([1, 2, 0])) == pytest.approx(np.log(ours[0][1] * ours[1][2]))
    assert policy.entropy() == pytest.approx(sum(map(stats.entropy, ours)))
    kl = policy.kl(policy.replace(logits=jnp.array(other)))
    assert kl == pytest.approx(sum(map(stats.entropy, ours, theirs)), rel=1e-5)
    draws = jax.vmap(policy.sample)(jax.random.split(jax.random.key(0), 4000))
    counts = np.bincount(draws[:, 0] * 3 + draws[:, 1] + draws[:, 2])
    assert (
        stats.chisquare(counts, 4000 * np.outer(*ours[:2]).ravel(), sum_check=False).pvalue > 0.001
    )


@pytest.mark.parametrize(
    ("name", "space", "best"),
    [
        ("ppo", MultiDiscrete([[3, 2], [5, 4]], start=[[1, 0], [-2, 0]]), [[3, 0], [-1, 3]]),
        ("trpo", MultiBinary(3), [1, 0, 1]),
        ("reinforce", MultiDiscrete((4, 2)), [2, 1]),
    ],
)
def test_several_choices_are_learned(name, space, best):
    agent = small(name, learning_rate=0.02, num_envs=16)
    run = jaxrl.train(agent, jaxrl.testing.best_action(space, best), steps=20_000, eval_episodes=0)
    assert run.policy().act(1).tolist() == best


def test_large_images_stay_bytes_and_are_stored_once():
    agent, env = (
        small("dqn", buffer_size=200_000, prioritized=True, n_step=2),
        everything(DISCRETE, (36, 36, 1)),
    )
    state = jax.eval_shape(lambda: start(agent, env))
    replay = state.learner.memory.replay
    assert sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(replay)) < 200_000 * 36 * 36 * 1.2
    after, metrics = jax.eval_shape(jaxrl.step, agent, env, state)
    assert after == state and "replay_intact" in metrics
    assert jax.eval_shape(jaxrl.rollout, agent, env, state)[1].obs["image"].dtype == np.uint8


@pytest.mark.parametrize(
    ("agent", "env", "message"),
    [
        (jaxrl.PPO(critic_only="secrt"), everything(CONTINUOUS), "did you mean 'secret'"),
        (jaxrl.SAC(critic_only="secret"), jaxrl.testing.loop(CONTINUOUS), "that are dicts"),
        (jaxrl.DQN(), jaxrl.testing.loop(MultiBinary(2)), "agents that can: A2C, A3C, PPO"),
        (jaxrl.PPO(), Spaces(everything(DISCRETE).spaces.observation, DISCRETE), r"shape \(2,\)"),
    ],
)
def test_what_does_not_fit_is_refused(agent, env, message):
    with pytest.raises(jaxrl.UsageError, match=message):
        start(agent, env)


def test_images_need_not_be_convolved():
    agent, env = small("ppo", convolve=False), everything(DISCRETE)
    assert "Convolution" not in str(jax.eval_shape(lambda: start(agent, env)).params)
