"""A piece of work that several libraries can do, and how a process offers to time it.

The peers' environments import this file, so it needs only the standard library.
"""

import dataclasses
import json
import resource
import sys
import time
from collections.abc import Callable
from importlib import metadata


@dataclasses.dataclass(frozen=True)
class Work:
    """`settings` have jaxrl's names. `way` is how a side uses its library and the cores."""

    agent: str
    env: str
    settings: dict
    seeds: int = 1
    way: str = ""

    @classmethod
    def from_command_line(cls) -> "Work":
        return cls(**json.loads(sys.argv[1]))

    def but(self, **changes) -> "Work":
        """The work with other fields or settings."""
        fields = {name: changes.pop(name) for name in changes.keys() & vars(self).keys()}
        return dataclasses.replace(self, settings=self.settings | changes, **fields)

    @property
    def steps_per_rollout(self) -> int:
        return self.settings["num_envs"] * self.settings["rollout_length"]

    @property
    def gradient_steps_per_rollout(self) -> int:
        return self.settings.get("epochs", 1) * self.settings.get("minibatches", 1)


def peak_mb() -> float:
    """The most host memory that this process has held."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def serve(prepare: Callable[[Work], Callable[[int], tuple[float, int, int]]], *packages: str):
    """Answer each number of rollouts on stdin with a line of JSON.

    `prepare` gives a function that makes so many rollouts, and returns their seconds and each
    seed's environment and gradient steps.
    """
    answers, sys.stdout = sys.stdout, sys.stderr  # Libraries print.
    run = prepare(Work.from_command_line())
    versions = {name: metadata.version(name) for name in packages}
    for line in sys.stdin:
        began = time.perf_counter()
        seconds, steps, gradient_steps = run(int(line))
        answer = {
            "seconds": seconds,
            "whole_seconds": time.perf_counter() - began,
            "steps": steps,
            "gradient_steps": gradient_steps,
            "peak_mb": peak_mb(),
            "versions": versions,
        }
        print(json.dumps(answer), file=answers, flush=True)
