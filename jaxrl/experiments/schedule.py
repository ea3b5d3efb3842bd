"""When a run logs, evaluates and saves, in environment steps per seed."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from jaxrl.core import Agent
from jaxrl.core.learning import budget
from jaxrl.core.ranges import COUNT, NON_NEGATIVE, Range
from jaxrl.envs import Env, HostEnv
from jaxrl.errors import UsageError

_LOG_ROWS = 100
_EVALUATIONS = 10


@dataclasses.dataclass(frozen=True)
class Schedule:
    """The arguments of `train` that `sweep` shares, checked. None stands for a default."""

    steps: int
    seeds: tuple[int, ...]
    eval_episodes: int
    eval_every: int | None = None
    log_every: int | None = None
    checkpoint_every: int | None = None

    def __post_init__(self) -> None:
        vars(self)["seeds"] = _seed_list(self.seeds)
        ranges = {
            "steps": Range(1, 2**63, "[)"),
            "eval_episodes": NON_NEGATIVE,
            "eval_every": NON_NEGATIVE,
            "log_every": COUNT,
            "checkpoint_every": COUNT,
        }
        for name, allowed in ranges.items():
            if getattr(self, name) is not None or not name.endswith("_every"):
                vars(self)[name] = allowed.integer(name, getattr(self, name))
        if self.eval_every and not self.eval_episodes:
            raise UsageError("eval_every needs eval_episodes of 1 or more")

    @property
    def row_period(self) -> int:
        """The steps between rows of the log."""
        return self.log_every or -(-self.steps // _LOG_ROWS)

    def evaluating_by_default(self) -> "Schedule":
        """The schedule with about ten evaluations, each at a row's end, if it names no other."""
        if self.eval_every is not None or not self.eval_episodes:
            return self
        period = round_up(-(-self.steps // _EVALUATIONS), self.row_period)
        return dataclasses.replace(self, eval_every=period)

    def total_steps(self, agent: Agent) -> int:
        """The budget, checked against `agent` and rounded up to its `stride`."""
        return round_up(int(budget(agent, self.steps)), stride(agent))

    def next_stop(self, agent: Agent, after: int, period: int | None) -> int:
        """The first rollout's end that reaches a new multiple of `period`, or else the last one."""
        goal = min(round_up(after + 1, period), self.steps) if period else self.steps
        return round_up(goal, stride(agent))


def default_episodes(eval_episodes: int | None, env: Env) -> int:
    """`eval_episodes`, or else 100; or 10 on the host, where they cost as much as training."""
    if eval_episodes is not None:
        return eval_episodes
    return 10 if isinstance(env, HostEnv) else 100


def stride(agent: Agent) -> int:
    """The unit of every stop. Whole episodes pass a stop by steps that no plan can know."""
    return 1 if agent.whole_episodes else agent.steps_per_rollout


def round_up(number: int, unit: int) -> int:
    """The first multiple of `unit` from `number` on."""
    return number + -number % unit


def _seed_list(seeds: Any) -> tuple[int, ...]:
    if not isinstance(seeds, Iterable) or getattr(seeds, "ndim", 1) == 0 or isinstance(seeds, str):
        return tuple(range(COUNT.integer("seeds", seeds)))
    listed = tuple(Range(0, 2**32 - 1).integer("each seed", seed) for seed in seeds)
    if not listed or len(set(listed)) < len(listed):
        raise UsageError(f"seeds must be one or more different numbers, got {list(listed)}")
    return listed
