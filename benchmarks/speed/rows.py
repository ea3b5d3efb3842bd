"""What is timed."""

import math

from speed.work import Work

CARTPOLE, PENDULUM, BREAKOUT = "CartPole-v1", "Pendulum-v1", "Breakout-MinAtar"
WIDE = (256, 256)

_COMMON = {
    "hidden": (64, 64),
    "convolve": False,
    "learning_rate": 3e-4,
    "anneal_learning_rate": False,
    "normalize_observations": False,
    "normalize_rewards": False,
}
_REPLAY = {"activation": "relu", "rollout_length": 1, "warmup_steps": 0, "buffer_size": 100_000}


def _work(agent, env, **settings):
    return Work(agent, env, _COMMON | settings)


def _on_policy(agent, num_envs, rollout_length, activation="tanh", **settings):
    shape = {"num_envs": num_envs, "rollout_length": rollout_length, "activation": activation}
    return _work(agent, CARTPOLE, **shape, **settings)


PPO = _on_policy("ppo", 4, 128, epochs=4, minibatches=4, value_clip=0.2)
PQN = _on_policy("pqn", 16, 32, "relu", epochs=2, minibatches=4)
A2C = _on_policy("a2c", 16, 8)
TRPO = _on_policy("trpo", 4, 256, epochs=4, minibatches=8, cg_iterations=10)
DQN = _work(
    "dqn", CARTPOLE, **_REPLAY, num_envs=10, batch_size=128, double=False, max_grad_norm=math.inf
)
SAC = _work("sac", PENDULUM, **_REPLAY, num_envs=1, batch_size=256)
TD3, DDPG = SAC.but(agent="td3"), SAC.but(agent="ddpg")

_IMAGES = {"env": BREAKOUT, "hidden": (128,), "activation": "relu"}
_MANY = {"num_envs": 64, "rollout_length": 64, "epochs": 2, "minibatches": 16}
PPO_IMAGES = PPO.but(**_IMAGES, **_MANY, convolve=True)
DQN_IMAGES = DQN.but(**_IMAGES, convolve=True, num_envs=16, batch_size=64, buffer_size=10_000)
# One environment is SB3's default.
_HOPPER = PPO.but(env="gymnasium/Hopper-v5", epochs=10, minibatches=32)

# Rejax's draw takes time in proportion to the capacity, so most replay rows have a tiny one.
AGAINST_REJAX = {
    "PPO": PPO,
    "PPO, 16 seeds": PPO.but(seeds=16),
    "PPO, 256 seeds": PPO.but(seeds=256),
    "PPO, 64 envs": PPO.but(num_envs=64),
    "PPO, 256 wide": PPO.but(hidden=WIDE),
    "PPO, images": PPO_IMAGES,
    "PQN": PQN,
    "PQN, 16 seeds": PQN.but(seeds=16),
    "PQN, flat images": PQN.but(**_IMAGES, **_MANY),
    "DQN": DQN,
    "DQN, buffer 1k": DQN.but(buffer_size=1000),
    "DQN, buffer 1k, 256 seeds": DQN.but(buffer_size=1000, seeds=256),
    "DQN, images, buffer 10k": DQN_IMAGES,
    "SAC": SAC,
    "SAC, buffer 1k, 16 seeds": SAC.but(buffer_size=1000, seeds=16),
    "SAC, buffer 1k, 256 wide": SAC.but(buffer_size=1000, hidden=WIDE),
    "TD3, 16 seeds": TD3.but(seeds=16),
    "TD3, buffer 1k": TD3.but(buffer_size=1000),
    "PPO, odd sizes, Acrobot, 6 seeds": PPO.but(
        env="Acrobot-v1", seeds=6, hidden=(100, 50), num_envs=12, rollout_length=75, minibatches=5
    ),
    # No tuning looked at this one.
    "TD3, odd sizes, MountainCar, buffer 10k": TD3.but(
        env="MountainCarContinuous-v0",
        hidden=(90, 45),
        num_envs=3,
        batch_size=100,
        buffer_size=10**4,
    ),
}
AGAINST_SB3 = {
    "A2C": A2C,
    "TRPO": TRPO,
    "DDPG": DDPG,
    "PPO, Hopper": _HOPPER.but(num_envs=1, rollout_length=2048),
    "PPO, Hopper, 8 envs": _HOPPER.but(num_envs=8, rollout_length=256),
}

_SAC_10K = SAC.but(buffer_size=10_000)
ON_A_GPU = {
    "PPO, CartPole": PPO,
    "PPO, CartPole, 2,048 seeds": PPO.but(seeds=2048),
    "PPO, Breakout": PPO_IMAGES,
    "PQN, Breakout": PQN.but(**_IMAGES, **_MANY, convolve=True),
    "DQN, Breakout": DQN_IMAGES,
    "SAC, Pendulum": _SAC_10K,
    "SAC, Pendulum, 256 seeds": _SAC_10K.but(seeds=256),
}

WITHOUT_A_PEER = [
    "monte-carlo-q",
    "td-q",
    "reinforce",
    "q-actor-critic",
    "td-actor-critic",
    "a3c",
    "cacla",
]

INTERFACES = {
    "PPO, 16 seeds": PPO.but(seeds=16),
    "DQN": DQN,
    "SAC, odd sizes, 6 seeds": SAC.but(seeds=6, hidden=(90, 45), batch_size=100),
}
CONVOLUTIONS = {"PPO": PPO_IMAGES, "DQN": DQN_IMAGES}

_NORMALISED = {"normalize_observations": True, "normalize_rewards": True}
_MILLION = DQN.but(buffer_size=1_000_000)
# The work, the most that each change may multiply the time of a step by, and the changed work.
CHANGES = {
    "DQN": (
        DQN,
        {
            "3-step returns": (1.15, DQN.but(n_step=3)),
            "normalisation": (1.15, DQN.but(**_NORMALISED)),
            "10 × the buffer": (None, _MILLION),
            "10 × the environments": (1, DQN.but(num_envs=100)),
        },
    ),
    "DQN, buffer 1M": (_MILLION, {"priorities": (2, _MILLION.but(prioritized=True))}),
    "PPO, 16 seeds": (
        PPO.but(seeds=16),
        {
            "normalisation": (1.15, PPO.but(seeds=16, **_NORMALISED)),
            "10 × the seeds": (1, PPO.but(seeds=160)),
            "10 × the environments": (1, PPO.but(seeds=16, num_envs=40)),
        },
    ),
}
