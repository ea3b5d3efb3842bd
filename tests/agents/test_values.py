"""Value learners must reach the exact values."""

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl import testing
from jaxrl.envs import Box, exact
from tests.helpers import (
    CONTINUOUS,
    PLAIN,
    configured,
    every_agent_if_thorough,
    for_agents,
    random_mdp,
    start,
    table,
    timer_for,
    with_table,
)

GAMMA = 0.8
QUICK = {
    "gamma": GAMMA,
    "learning_rate": 0.02,
    "hidden": (),
    "num_envs": 16,
    "rollout_length": 8,
    "epochs": 1,
    "minibatches": 1,
    "updates_per_rollout": 4,
    "warmup_steps": 0,
    "target_period": 128,
    "tau": 0.2,
    "temperature": 0,
    "dueling": False,
}
# Rare terminations and a short time limit. Monte Carlo cannot see past a limit, so gets a long one.
MDP = random_mdp(terminal=[4], start=[0.25] * 4 + [0], time_limit=3)
WHOLE_MDP = MDP.replace(time_limit=np.int32(1000))
UNIFORM = np.full((5, 3), 1 / 3)


def learned(agent, env, steps=40_000):
    return jaxrl.train(agent, env, steps=steps, eval_episodes=0).policy()


def mixed_with_greedy(share):
    """Q of the best policy that acts uniformly for `share` of its steps, by policy iteration."""
    q = np.zeros((5, 3))
    for _ in range(10):
        policy = share * UNIFORM + (1 - share) * np.eye(3)[q.argmax(1)]
        q = exact.action_values(MDP, policy, GAMMA)
    return q


@pytest.mark.parametrize(
    ("name", "epsilon", "settings", "uniform_share"),
    [
        ("td-q", 1, {}, 0),
        ("dqn", 1, {"buffer_size": 200_000}, 0),
        ("pqn", 1, {"q_lambda": 0}, 0),
        ("td-q", 0.5, {"sarsa": True}, 0.5),
        ("td-q", 1, {"sarsa": True, "n_step": 3}, 1),
        ("monte-carlo-q", 0.5, {}, 0.5),
    ],
    ids=str,
)
def test_q_learners_reach_the_exact_q(name, epsilon, settings, uniform_share):
    env = WHOLE_MDP if jaxrl.AGENTS[name].whole_episodes else MDP
    agent = configured(
        name, QUICK, epsilon_start=epsilon, epsilon_end=epsilon, normalize_rewards=False, **settings
    )
    q = table(learned(agent, env, 600_000).state.params)
    right = (
        mixed_with_greedy(uniform_share)
        if uniform_share
        else exact.optimal_action_values(MDP, GAMMA)
    )
    np.testing.assert_allclose(q[:4], right[:4], atol=0.04)


def test_q_lambda_reaches_its_own_fixed_point():
    """Uncut, Q(λ) values the policy that explores for λ of its steps (Kozuno et al. 2021)."""
    settings = {"epsilon_end": 1, "q_lambda": 0.5, "rollout_length": 128, "num_envs": 4}
    agent = configured("pqn", QUICK, normalize_rewards=False, **settings)
    q = table(learned(agent, WHOLE_MDP, 600_000).state.params)
    np.testing.assert_allclose(q[:4], mixed_with_greedy(0.5)[:4], atol=0.04)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("reinforce", {}),
        ("q-actor-critic", {}),
        ("td-actor-critic", {}),
        ("td-actor-critic", {"traces": True, "rollout_length": 1, "num_envs": 64}),
        ("a2c", {"n_step": 3, "gae_lambda": 1}),
        ("a3c", {"workers": 2}),
        ("trpo", {"max_kl": 1e-20}),
        ("ppo", {}),
    ],
    ids=str,
)
def test_critics_reach_the_exact_value_of_a_frozen_actor(name, settings):
    frozen = {"learning_rate": 1e-9, "critic_rate_ratio": 1e7, "max_grad_norm": np.inf}
    agent = configured(name, QUICK, **frozen | settings)
    env, steps = WHOLE_MDP if agent.whole_episodes else MDP, 600_000
    probs = np.random.default_rng(1).dirichlet(np.full(3, 10), 5)
    state = start(agent, env, steps=steps)
    params = state.params | {"actor": with_table(state.params["actor"], np.log(probs))}
    learner = state.learner
    if name == "a3c":
        learner = learner.replace(copies=jax.tree.map(lambda x: np.stack([x, x]), params))
    state = jax.lax.while_loop(
        lambda state: state.clock.steps < state.clock.budget,
        lambda state: jaxrl.step(agent, env, state)[0],
        state.replace(params=params, learner=learner),
    )
    solve = exact.action_values if name == "q-actor-critic" else exact.values
    found = table(state.params["critic"]).squeeze() * agent.reward_scale(state)
    np.testing.assert_allclose(found[:4], solve(MDP, probs, GAMMA)[:4], atol=0.04)


@every_agent_if_thorough
def test_normalisation_makes_units_irrelevant(name):
    agent, timer = configured(name, QUICK, gamma=0.9, num_envs=4), timer_for(name)
    right = [3.095, 2.262] if agent.whole_episodes else [9, 10]
    for changes in {}, {"scale": 1000}, {"offset": 1000}, {"pay": 1000}:
        env = jaxrl.make_env(timer, changes)
        policy = learned(agent, env, 100_000)
        values = [policy.value(timer.observe_time(time, env.params)) for time in (0, 1)]
        np.testing.assert_allclose(np.divide(values, env.params.pay), right, atol=0.05)


@for_agents(name for name, cls in jaxrl.AGENTS.items() if cls.fits(CONTINUOUS))
def test_actions_are_in_the_environments_units_and_bounds(name):
    space = Box((3,), low=np.float32([2, 10, -9]), high=np.float32([6, 14, -5]))
    env, best = testing.best_action(space, [3, 11, -6]), np.array([3, 11, -6])
    settings = {"learning_rate": 0.005, "hidden": (32,), "activation": "swish", "num_envs": 4}
    agent = configured(name, QUICK | settings | {"batch_size": 32, "temperature": 0.01})
    policy = learned(agent, env, 60_000)  # An action out of bounds fails the run.
    action = policy.act(1)
    np.testing.assert_allclose(action, best, atol=0.2)
    score = jaxrl.evaluate(policy, env, jax.random.key(0), 1)
    np.testing.assert_allclose(score, -np.square(action - best).sum(), atol=1e-5)


@pytest.mark.parametrize(("sarsa", "returns"), [(False, [-13]), (True, [-15, -17])])
def test_q_learning_walks_along_the_cliff_and_sarsa_keeps_away(sarsa, returns):
    steady = {"epsilon_start": 0.1, "epsilon_end": 0.1, "anneal_learning_rate": True}
    agent = configured(
        "td-q",
        PLAIN,
        gamma=1,
        learning_rate=0.5,
        num_envs=1,
        rollout_length=1,
        sarsa=sarsa,
        **steady,
    )
    run = jaxrl.train(agent, jaxrl.make_env("CliffWalking-finite"), steps=100_000, eval_episodes=1)
    assert run.returns[0] in returns


def test_a_tabular_step_moves_one_entry_as_on_paper():
    agent = configured("td-q", PLAIN, gamma=GAMMA, learning_rate=0.5, num_envs=1, rollout_length=1)
    state, steps = jaxrl.rollout(agent, MDP, start(agent, MDP))
    step, q = (
        jax.tree.map(lambda leaf: leaf.item(), steps.transitions()),
        np.array(table(state.params)),
    )
    target = step.reward + GAMMA * q[step.next_obs].max() * (not step.terminated)
    q[step.obs, step.action] += 0.5 * (target - q[step.obs, step.action])
    np.testing.assert_allclose(table(jaxrl.update(agent, state, steps)[0].params), q, atol=1e-6)


@pytest.mark.parametrize("on_policy", [False, True])
def test_linear_td_diverges_on_bairds_example_unless_it_is_on_policy(on_policy):
    mdp = jaxrl.make_env("Baird-finite")
    features = mdp.observations[[6] * 7 if on_policy else np.arange(7)]

    def step(weights, _):
        target = jaxrl.blocks.td_target(
            np.zeros(7),
            (mdp.transitions[:, 1] @ mdp.observations) @ weights,
            terminated=np.zeros(7, bool),
            gamma=0.99,
        )
        grads = jax.grad(lambda w: jaxrl.blocks.value_loss(features @ w, target).mean())(weights)
        return weights - 0.1 * grads, abs(features @ weights).max()

    _, largest = jax.lax.scan(step, np.float32([1, 1, 1, 1, 1, 1, 10, 1]), length=2000)
    assert largest[-1] < 0.01 if on_policy else largest[-1] > 1000 * largest[0]


@for_agents(["ppo", "dqn"])
def test_episodes_of_mixed_lengths_terminate(name):
    agent = configured(name, QUICK, gamma=0.5)
    # One step in 50.5 ends an episode: V = 1 + γ·(1 − 1/50.5)·V, not the 2 of an endless one.
    value = learned(agent, testing.short_or_long()).value(np.ones(1))
    assert value == pytest.approx(1 / (1 - 0.5 * (1 - 1 / 50.5)), abs=0.02)
