"""The work that both sides of a comparison do. It imports neither library."""

import dataclasses
import json
import sys

ENV = "CartPole-v1"
HIDDEN = (64, 64)
PPO = {"num_envs": 4, "rollout_length": 128, "epochs": 4, "minibatches": 4}
DQN = {"num_envs": 10, "batch_size": 128}
# The environment and the shapes of each kind of work. The first Hopper row has SB3's defaults.
WORK = {
    ("breakout", "ppo"): (
        "Breakout-MinAtar",
        {"num_envs": 64, "rollout_length": 64, "epochs": 2, "minibatches": 16, "hidden": (128,)},
    ),
    ("breakout", "dqn"): ("Breakout-MinAtar", {"num_envs": 16, "batch_size": 64, "hidden": (128,)}),
    ("hopper-1", "ppo"): (
        "gymnasium/Hopper-v5",
        {"num_envs": 1, "rollout_length": 2048, "epochs": 10, "minibatches": 32},
    ),
    ("hopper-8", "ppo"): (
        "gymnasium/Hopper-v5",
        {"num_envs": 8, "rollout_length": 256, "epochs": 10, "minibatches": 32},
    ),
    ("cartpole", "ppo"): (ENV, PPO),
    ("cartpole", "dqn"): (ENV, DQN),
}


@dataclasses.dataclass(frozen=True)
class Job:
    """One timing, made in a process of its own.

    `cores` is "one", "all" (one device, with a thread a core) or "devices" (a device a core).
    """

    agent: str
    seeds: int
    steps: int
    buffer_size: int = 100_000
    cores: str = "devices"
    interface: str = "train"
    work: str = "cartpole"

    @classmethod
    def from_command_line(cls) -> "Job":
        return cls(**json.loads(sys.argv[1]))

    @property
    def env(self) -> str:
        return WORK[self.work, self.agent][0]

    @property
    def shape(self) -> dict:
        return WORK[self.work, self.agent][1]

    @property
    def gradient_steps(self) -> int:
        """What one seed must take for the work to be the same."""
        if self.agent == "dqn":
            return self.steps // self.shape["num_envs"]
        rollouts = self.steps // (self.shape["num_envs"] * self.shape["rollout_length"])
        return rollouts * self.shape["epochs"] * self.shape["minibatches"]

    def report(
        self,
        *,
        steps: int,
        gradient_steps: int,
        seconds: float,
        first_seconds: float,
        compile: float,
    ) -> None:
        """Print the result for `harness.measure`, unless the work done was not the work asked.

        Every side does the work twice, and `seconds` is the time of the second call.
        """
        import resource

        if (steps, gradient_steps) != (self.steps, self.gradient_steps):
            raise SystemExit(f"{self} made {steps} steps and {gradient_steps} gradient steps")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        result = {
            "steps_per_second": self.seeds * steps / seconds,
            "first_steps_per_second": self.seeds * steps / first_seconds,
            "compile_seconds": compile,
            "peak_mb": peak / (2**20 if sys.platform == "darwin" else 2**10),
        }
        print(json.dumps(result))
