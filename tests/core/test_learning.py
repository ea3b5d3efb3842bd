import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxrl
from jaxrl import testing
from tests.helpers import (
    assert_close,
    configured,
    env_for,
    every_agent_if_thorough,
    flat,
    for_agents,
    run_steps,
    same,
    small,
    start,
)


def test_episode_metrics():
    agent, env = small("ppo", rollout_length=2), testing.two_states()
    _, metrics = run_steps(agent, env, start(agent, env), 5)
    np.testing.assert_array_equal(metrics["episodes"], [0, 0, 4, 0, 4])
    np.testing.assert_array_equal(metrics["episode_return"], [0, 0, 4, 4, 4])
    np.testing.assert_array_equal(metrics["episode_length"], [0, 0, 5, 5, 5])


@for_agents(["ppo", "dqn", "sac"])
def test_an_agent_learns_from_spaces_and_plain_arrays_alone(name):
    agent, env = small(name), env_for(name)
    state, trajectory = jaxrl.rollout(agent, env, start(agent, env))
    own = jaxrl.Trajectory(**vars(jax.device_get(trajectory.transitions())))
    own = own.replace(terminated=own.terminated.astype(int), obs=own.obs.astype(np.float64))
    bare = start(agent, env.spaces).replace(key=state.key)
    after, _ = jaxrl.update(agent, bare, own)
    assert_close(after.params, jaxrl.update(agent, state, trajectory)[0].params)
    assert int(after.clock.steps) == 16
    with pytest.raises(jaxrl.UsageError, match=r"trajectory.reward must have shape \(4, 4\)"):
        jaxrl.update(agent, bare, own.replace(reward=own.reward[..., None]))


@for_agents(["ppo", "dqn", "td-actor-critic"])
def test_a_users_torso_optimiser_and_loss_term(name):
    class Torso(nn.Module):
        @nn.compact
        def __call__(self, obs):
            return nn.LayerNorm()(nn.Dense(5)(obs))

    class Decayed(jaxrl.AGENTS[name]):
        decay: float = 0.0

        def loss(self, params, state, batch):
            loss, metrics = super().loss(params, state, batch)
            size = 0.5 * jnp.square(flat(params)).sum()
            return loss + self.decay * size, {**metrics, "size": size}

    one_step = {"epochs": 1, "minibatches": 1} if name == "ppo" else {}
    agent = small(
        Decayed,
        torso=Torso(),
        optimizer=optax.sgd,
        learning_rate=0.1,
        max_grad_norm=np.inf,
        **one_step,
    )
    agent = configured(Decayed, agent.settings() | {"critic_rate_ratio": 1})
    env = env_for(name)
    state = start(agent, env)
    plain, metrics = jaxrl.step(agent, env, state)
    decayed, _ = jaxrl.step(agent.replace(decay=2.0), env, state)
    assert "LayerNorm_0" in str(state.params) and metrics["size"] > 0
    assert_close(flat(decayed.params) - flat(plain.params), -0.1 * 2.0 * flat(state.params))


def test_a_network_with_state_of_its_own_is_refused():
    with pytest.raises(jaxrl.UsageError, match="batch_stats"):
        start(small("ppo", torso=nn.BatchNorm(use_running_average=False)), env_for("ppo"))


@every_agent_if_thorough
def test_no_gradient_that_reaches_the_optimiser_is_longer_than_the_limit(name):
    def longest_gradient(learning_rate):
        def update(grads, longest, params):
            return optax.tree.zeros_like(grads), jnp.maximum(longest, optax.tree.norm(grads))

        return optax.GradientTransformation(lambda _: jnp.float32(0), update)

    agent = small(name, optimizer=longest_gradient, max_grad_norm=0.01)
    state, metrics = jaxrl.step(agent, env_for(name), start(agent, env_for(name)))
    learner = state.learner
    longest = getattr(learner, "critic_opt_state", getattr(learner, "opt_state", learner))
    assert metrics["grad_norm"] > 0.02 and longest == pytest.approx(0.01, rel=1e-4)


@for_agents(["ppo", "dqn", "reinforce", "trpo", "td-actor-critic", "sac"])
def test_meta_gradients_agree_with_finite_differences(name):
    several = {"updates_per_rollout": 3} if name == "dqn" else {}
    agent, env = (
        small(name, gamma=0.8, learning_rate=0.02, activation="tanh", **several),
        env_for(name),
    )
    state, trajectory = jaxrl.rollout(agent, env, start(agent, env))
    state, _ = jaxrl.update(agent, state, trajectory)

    @jax.jit
    def outcome(agent):
        after, _ = jaxrl.update(agent, state, trajectory)
        return jax.vmap(jaxrl.policy(agent, after).value)(trajectory.obs[-1]).sum()

    gradient = jax.grad(outcome)(agent)
    assert all(np.isfinite(leaf) for leaf in jax.tree.leaves(gradient))
    for setting, step in ("gamma", 0.002), ("learning_rate", 5e-5):
        up, down = (
            outcome(agent.replace(**{setting: getattr(agent, setting) + s})) for s in (step, -step)
        )
        assert getattr(gradient, setting) != 0
        np.testing.assert_allclose(getattr(gradient, setting), (up - down) / (2 * step), rtol=0.005)


def test_old_style_keys_and_traced_budgets():
    agent, env = small("dqn"), env_for("dqn")
    state = jax.jit(jaxrl.init)(agent, env, jax.random.PRNGKey(0), steps=1000)
    assert_close(state, start(agent, env), 1e-6)
    assert same(state.key, start(agent, env).key)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: start(jaxrl.DQN(), jaxrl.make_env("Pendulum-v1")),
            r"continuous actions Box\[1\].*: A2C, .* TRPO$",
        ),
        (
            lambda: start(jaxrl.DQN(warmup_steps=2000), env_for("dqn")),
            "warmup_steps must be at most",
        ),
        (lambda: start(jaxrl.PPO(), env_for("ppo"), steps=0), "steps must be a whole number"),
        (lambda: start(jaxrl.PPO, env_for("ppo")), "expected an agent"),
        (lambda: start(jaxrl.PPO(), "CartPole-v1"), "make_env"),
        (lambda: jaxrl.init(jaxrl.PPO(), env_for("ppo"), 0, steps=1), "key must be"),
    ],
)
def test_bad_input_to_init(call, message):
    with pytest.raises(jaxrl.UsageError, match=message):
        call()


def test_clipped_rewards_are_learned_from_and_whole_ones_reported():
    agent = small("td-q", reward_clip=0.5, hidden=(), learning_rate=0.05)
    run = jaxrl.train(agent, jaxrl.testing.one_step(pay=3), steps=8000, eval_episodes=0)
    assert run.policy().value(1) == pytest.approx(0.5, abs=0.01)
    assert (run.metrics["episode_return"] == 3).all()
