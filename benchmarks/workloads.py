"""The work that both sides of a comparison do. It imports neither library."""

import dataclasses
import json
import sys

ENV = "CartPole-v1"
HIDDEN = (64, 64)
PPO = {"num_envs": 4, "rollout_length": 128, "epochs": 4, "minibatches": 4}
DQN = {"num_envs": 10, "batch_size": 128}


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

    @classmethod
    def from_command_line(cls) -> "Job":
        return cls(**json.loads(sys.argv[1]))

    @property
    def gradient_steps(self) -> int:
        """What one seed must take for the work to be the same."""
        if self.agent == "dqn":
            return self.steps // DQN["num_envs"]
        rollouts = self.steps // (PPO["num_envs"] * PPO["rollout_length"])
        return rollouts * PPO["epochs"] * PPO["minibatches"]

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
