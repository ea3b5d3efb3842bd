"""The return that each agent must reach on each classic-control task, and its budget in steps.

The first seven agents have the budgets of the RL Baselines3 Zoo's tuned runs.
"""

from typing import NamedTuple

CARTPOLE, ACROBOT, MOUNTAIN_CAR = "CartPole-v1", "Acrobot-v1", "MountainCar-v0"
CONTINUOUS_CAR, PENDULUM = "MountainCarContinuous-v0", "Pendulum-v1"


class Target(NamedTuple):
    score: float
    budget: int


_SCORES = {CARTPOLE: 495, ACROBOT: -85, MOUNTAIN_CAR: -115, CONTINUOUS_CAR: 90, PENDULUM: -175}
_THOUSANDS = {
    "a2c": (500, 500, 1000, 100, 1000),
    "ppo": (100, 1000, 1000, 100, 100),
    "trpo": (100, 100, 100, 50, 100),
    "dqn": (50, 100, 120, None, None),
    "ddpg": (None, None, None, 300, 20),
    "td3": (None, None, None, 300, 20),
    "sac": (None, None, None, 50, 20),
}
_DISCRETE, _CONTINUOUS = {CARTPOLE: 475, ACROBOT: -100}, {PENDULUM: -250}
_OTHERS = {
    **dict.fromkeys(("monte-carlo-q", "td-q", "pqn"), _DISCRETE),
    **dict.fromkeys(
        ("reinforce", "q-actor-critic", "td-actor-critic", "a3c"), _DISCRETE | _CONTINUOUS
    ),
    "cacla": _CONTINUOUS,
}

TARGETS = {
    (agent, env): Target(_SCORES[env], 1000 * thousands)
    for agent, budgets in _THOUSANDS.items()
    for env, thousands in zip(_SCORES, budgets, strict=True)
    if thousands
} | {
    (agent, env): Target(score, 2_000_000)
    for agent, scores in _OTHERS.items()
    for env, score in scores.items()
}

# Tasks whose runs take minutes. MinAtar has gymnax's PPO scores, or more; MuJoCo the PPO paper's.
_MINATAR = {"Asterix": 20, "Breakout": 40, "Freeway": 58, "SpaceInvaders": 131}
_MUJOCO = {"HalfCheetah": 3600, "Hopper": 2330, "Walker2d": 3460}
LONG_TARGETS = {
    **{
        (agent, f"{game}-MinAtar"): Target(score, 10_000_000)
        for agent in ("ppo", "pqn")
        for game, score in _MINATAR.items()
    },
    ("dqn", "Breakout-MinAtar"): Target(15, 5_000_000),
    **{
        ("ppo", f"gymnasium/{task}-v5"): Target(score, 1_000_000) for task, score in _MUJOCO.items()
    },
    ("sac", "gymnasium/HalfCheetah-v5"): Target(3000, 100_000),
    ("ppo", "gymnasium/LunarLander-v3"): Target(200, 1_000_000),
    ("ppo", "playground/CartpoleBalance"): Target(900, 2_000_000),
    ("ppo", "brax/inverted_pendulum"): Target(900, 1_000_000),
    ("ppo", "MemoryChain-bsuite"): Target(0.99, 100_000),
}
