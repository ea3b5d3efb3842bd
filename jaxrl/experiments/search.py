"""The members of a sweep: a grid, or random draws."""

import dataclasses
import itertools
import math
import random
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from jaxrl.core import Agent
from jaxrl.core.checks import check_trainable
from jaxrl.core.ranges import COUNT, FINITE, NON_NEGATIVE, POSITIVE, Range
from jaxrl.envs import Env
from jaxrl.errors import UsageError, unknown_name
from jaxrl.experiments.storage.parts import is_named, remade
from jaxrl.text import as_typed, assignments, number, shown

ENV_PREFIX = "env."


@dataclasses.dataclass(frozen=True)
class Uniform:
    """Numbers spread evenly from `low` to `high`, for a random search."""

    low: float
    high: float

    tag: ClassVar[str] = "uniform"
    ends: ClassVar[Range] = FINITE

    def __post_init__(self) -> None:
        self.ends.check(f"each end of a {self.tag} range", [self.low, self.high])
        if not self.low < self.high:
            raise UsageError(f"a range must rise from low to high, got {self}")

    def __str__(self) -> str:
        return f"{self.tag}:{shown(self.low)}:{shown(self.high)}"

    def quantile(self, share: float) -> float:
        """The number that this `share` of draws lie below, to a few digits of the width."""
        width = self.high - self.low
        return round(self.low + share * width, 3 - math.floor(math.log10(width)))


class LogUniform(Uniform):
    """Numbers whose logarithm is spread evenly from `low` to `high`, for a random search."""

    tag, ends = "log", POSITIVE

    def quantile(self, share: float) -> float:
        return float(f"{self.low * (self.high / self.low) ** share:.4g}")


def parse_range(text: str) -> Uniform | None:
    """The range that `text` such as "log:1e-4:1e-2" stands for, if it has a colon."""
    tag, *ends = text.split(":")
    if not ends:
        return None
    try:
        low, high = map(number, ends)
        kind = {"uniform": Uniform, "log": LogUniform}[tag]
    except (KeyError, ValueError):
        raise UsageError(f"a range is uniform:LOW:HIGH or log:LOW:HIGH, got {text!r}") from None
    return kind(low, high)


@dataclasses.dataclass(frozen=True)
class Search:
    """The arguments that only `sweep` has, checked."""

    vary: Mapping[str, Any]
    samples: int | None = None
    search_seed: int = 0
    at_once: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.vary, Mapping) or not self.vary:
            raise UsageError("vary must give values by name, such as learning_rate: [1e-3, 3e-3]")
        vars(self)["vary"] = {name: _options(name, values) for name, values in self.vary.items()}
        for name, allowed in ("samples", COUNT), ("search_seed", NON_NEGATIVE), ("at_once", COUNT):
            if getattr(self, name) is not None:
                vars(self)[name] = allowed.integer(name, getattr(self, name))
        for name, options in self.vary.items():
            if isinstance(options, Uniform) and self.samples is None:
                raise UsageError(f"{name} has a range, so give the number of samples to draw")

    def changes(self, agent: Agent, env: Env) -> list[dict[str, Any]]:
        """Each member's values by name. Draws that are the same count once."""
        known = [*agent.schema, *(ENV_PREFIX + name for name in env.settings())]
        for name in self.vary:
            if name not in known and not name.startswith(ENV_PREFIX):
                raise unknown_name("setting to vary", name, known)
        if self.samples is None:
            rows: Iterable[Any] = itertools.product(*self.vary.values())
        else:
            draws = random.Random(self.search_seed)  # `random()` is the same in every Python.
            rows = (
                [
                    _draw(options, draws.random(), _whole(name, agent, env))
                    for name, options in self.vary.items()
                ]
                for _ in range(self.samples)
            )
        unique = {repr(row): row for row in rows}
        return [dict(zip(self.vary, row, strict=True)) for row in unique.values()]


def split_changes(changes: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of the agent, and those of the environment without their prefix."""
    own = {name: value for name, value in changes.items() if not name.startswith(ENV_PREFIX)}
    return own, {
        name.removeprefix(ENV_PREFIX): changes[name] for name in changes if name not in own
    }


def member(agent: Agent, env: Env, changes: Mapping[str, Any]) -> tuple[Agent, Env]:
    """The agent and the environment with `changes`, checked."""
    own, params = split_changes(changes)
    try:
        agent = agent.replace(**own)
        if params:
            env = remade(env, params) if is_named(env) else env.with_params(**params)
        check_trainable(agent, env)
    except UsageError as error:
        raise UsageError(f"with {assignments(changes)}: {error}") from error
    return agent, env


def _options(name: str, values: Any) -> Uniform | list[Any]:
    values = parse_range(values) or values if isinstance(values, str) else values
    if isinstance(values, Uniform):
        return values
    if isinstance(values, Iterable) and not isinstance(values, str | Mapping):
        listed = [tuple(x) if isinstance(x, list) else as_typed(x) for x in values]
        if listed:
            return listed
    raise UsageError(f"{name} must vary over a list of values or a range, got {values!r}")


def _whole(name: str, agent: Agent, env: Env) -> bool:
    if name.startswith(ENV_PREFIX):
        return isinstance(env.settings().get(name.removeprefix(ENV_PREFIX)), int)
    declared = agent.schema[name]
    return declared.kind is not float or bool(declared.range and declared.range.whole)


def _draw(options: Uniform | list[Any], share: float, whole: bool) -> Any:
    if isinstance(options, list):
        return options[int(share * len(options))]
    value = min(max(options.quantile(share), options.low), options.high)
    return round(value) if whole else value
