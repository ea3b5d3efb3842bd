"""How fast this machine trains."""

from typing import NamedTuple

from jaxrl.core import Agent
from jaxrl.envs import Env
from jaxrl.experiments.run import Run
from jaxrl.experiments.training import train

_ENDLESS = 2**40


class Throughput(NamedTuple):
    """Environment steps a second over all seeds, and the seconds before the first."""

    steps_per_second: float
    compile_seconds: float


def throughput(agent: Agent, env: Env, *, seeds: int, seconds: float) -> Throughput:
    """Train for about so many `seconds` after the first rollout, which is slower than the rest."""
    marks: list[tuple[int, float]] = []

    def enough(run: Run) -> bool:
        marks.append((int(run.steps_by_seed.sum()), run.train_seconds))
        return marks[-1][1] - marks[0][1] >= seconds

    run = train(agent, env, steps=_ENDLESS, seeds=seeds, eval_episodes=0, callback=enough)
    (steps_before, began), (steps, ended) = marks[0], marks[-1]
    return Throughput((steps - steps_before) / (ended - began), run.compile_seconds)
