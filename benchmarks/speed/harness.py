"""Sides that take turns, each in a process of its own."""

import contextlib
import dataclasses
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from speed.profiles import profile
from speed.work import Work

SECONDS_A_TURN = 1.0
# Sides wait side by side, so none may take a whole GPU. Imports are slow without bytecode.
_VARIABLES = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "PYTHONDONTWRITEBYTECODE": ""}
LAUNCH = {"cwd": Path(__file__).parents[1], "env": os.environ | _VARIABLES}


@dataclasses.dataclass
class Side:
    """`python` runs the script of `library`. A side compiles once, and then waits for its turns."""

    name: str
    python: str
    library: str
    work: Work
    process: subprocess.Popen | None = None

    def start(self):
        """Launch the process, and wait until it has compiled."""
        work = json.dumps(dataclasses.asdict(self.work))
        command = [self.python, "-m", f"speed.side_{self.library}", work]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process, self.speeds = subprocess.Popen(command, text=True, **LAUNCH, **pipes), []
        self.first = self.ask(1)

    def __enter__(self):
        if self.process is None:
            self.start()
        answer = self.ask(1)
        self.compile_seconds = max(self.first["whole_seconds"] - answer["whole_seconds"], 0)
        while True:  # Find how many rollouts fill a turn.
            made = answer["steps"] // self.work.steps_per_rollout
            self.rollouts = math.ceil(made * SECONDS_A_TURN / answer["seconds"])
            if answer["seconds"] > SECONDS_A_TURN / 8:
                return self
            answer = self.ask(max(2 * made, self.rollouts // 4))

    def __exit__(self, *_):
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def ask(self, rollouts):
        """One timing, unless it made other gradient steps for its steps than the work has."""
        print(rollouts, file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            raise SystemExit(f"{self.name} failed on {self.work}")
        self.last = answer = json.loads(line)
        made, rest = divmod(answer["steps"], self.work.steps_per_rollout)
        wanted = made * self.work.gradient_steps_per_rollout
        if rest or answer["gradient_steps"] != wanted:
            raise SystemExit(f"{self.name} did other work than {self.work}: {answer}")
        return answer

    def take_turn(self):
        answer = self.ask(self.rollouts)
        self.speeds.append(self.work.seeds * answer["steps"] / answer["seconds"])

    def result(self):
        return {
            "name": self.name,
            "way": self.work.way,
            "steps_per_second": self.speeds,
            "compile_seconds": self.compile_seconds,
            "peak_mb": self.last["peak_mb"],
            "versions": self.last["versions"],
        }


def ours(work, way="train"):
    return Side("jaxrl", sys.executable, "jaxrl", work.but(way=way))


def measure(sides, rounds, profiled=0):
    """The result of each side. Taking turns spreads any drift over all.

    The first `profiled` sides also get a profile, where `perf` is installed.
    """
    with contextlib.ExitStack() as stack:
        for side in sides:
            stack.enter_context(side)
        for _ in range(rounds):
            for side in sides:
                side.take_turn()
        results = [side.result() for side in sides]
        for index in range(profiled if shutil.which("perf") else 0):
            results[index]["profile"] = profile(sides[index])
    return results


def speed(result):
    return statistics.median(result["steps_per_second"])
