"""The compiled programs of a run, each over a batch of seeds."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl import core
from jaxrl.blocks import where
from jaxrl.core import Agent, Count, Policy, TrainState
from jaxrl.core.learning import init_unchecked, step_shapes
from jaxrl.envs import Env
from jaxrl.experiments.devices import Grid, over_seeds
from jaxrl.experiments.lanes import LANE_AXES, Lanes
from jaxrl.experiments.process import compiler_options
from jaxrl.experiments.tally import Tally

# Folded into a seed's key, far from the few indices that `init` splits it into.
_EVALUATION_STREAM = 2**31 - 1


# A call from the host costs about a millisecond, so one call fills many rows of the log.
STOPS_PER_CHUNK = 64


class Stops(NamedTuple):
    """Where a chunk pauses, `[STOPS_PER_CHUNK]`, and whether a row of the log ends there."""

    steps: Count
    ends_row: Any

    @classmethod
    def of(cls, row_ends: Sequence[int], last: int) -> Self:
        """The stops that end the given rows, then go on to step `last`."""
        steps = np.full(STOPS_PER_CHUNK, last, np.uint64)
        steps[: len(row_ends)] = row_ends
        return cls(Count.of(steps), np.arange(STOPS_PER_CHUNK) < len(row_ends))


class Programs(NamedTuple):
    """Jitted versions of the functions below."""

    start: Any
    tally: Any
    chunk: Any
    score: Any

    def calls(
        self, lanes: Lanes, states: Any, tally: Tally, episodes: int
    ) -> list[tuple[Any, ...]]:
        """What the run will call after `start`, with the arguments, which may be shapes."""
        chunk = (self.chunk, lanes, states, tally, Stops.of([], 0))
        score = (self.score, lanes, core.policy(lanes.agent, states).state, episodes)
        return [chunk, score] if episodes else [chunk]

    def compile(self, lanes: Lanes, states: TrainState, tally: Tally) -> jax.stages.Compiled:
        """The chunk, compiled."""
        return self.chunk.lower(lanes, states, tally, Stops.of([], 0)).compile()


@functools.cache
def programs(grid: Grid, axes: TrainState) -> Programs:
    """The programs for a `grid`. Each compiles once for given shapes and static settings."""
    jit = functools.partial(jax.jit, compiler_options=compiler_options())
    start, chunk = (_with_axis(function, grid.axis_name) for function in (_start, _chunk))

    def score(lanes: Lanes, states: TrainState, episodes: int) -> Array:
        one = functools.partial(_score, episodes=episodes)
        return over_seeds(one, (LANE_AXES, axes), 0, grid)(lanes, states)

    return Programs(
        start=jit(over_seeds(start, (LANE_AXES, None), axes, grid)),
        tally=jit(over_seeds(_empty_tally, (LANE_AXES, axes), 0, grid)),
        chunk=jit(
            over_seeds(chunk, (LANE_AXES, axes, 0, None), (axes, 0, 0), grid),
            donate_argnums=1,
        ),
        score=jit(score, static_argnums=2),
    )


def start_shapes(agent: Agent, env: Env) -> tuple[Any, Any]:
    """The shapes of one lane's state and tally."""
    lane = Lanes(agent, env, np.uint32(0), {})
    state = jax.eval_shape(_start, lane, Count.of(1))
    return state, jax.eval_shape(_empty_tally, lane, state)


@contextlib.contextmanager
def compiling_aside() -> Iterator[Callable[..., None]]:
    """Gives `begin(jitted, *arguments)`, which compiles on another thread until the block ends.

    JAX keeps the result for the real call.
    """
    jobs = []
    with ThreadPoolExecutor() as pool:
        yield lambda jitted, *arguments: jobs.append(pool.submit(jitted.lower(*arguments).compile))
    for job in jobs:
        job.result()


def _with_axis(function: Callable[..., Any], axis_name: str | None) -> Callable[..., Any]:
    """States have the `axis_name` only inside a program, so that outside all look alike."""
    return functools.update_wrapper(functools.partial(function, axis_name=axis_name), function)


def _start(lane: Lanes, budget: Count, *, axis_name: str | None = None) -> TrainState:
    state = init_unchecked(*lane.own_settings(), jax.random.key(lane.seeds), budget, axis_name)
    return state.replace(axis_name=None)


def _empty_tally(lane: Lanes, state: TrainState) -> Tally:
    return Tally.empty(step_shapes(*lane.own_settings(), state)[1])


def _chunk(
    lane: Lanes, state: TrainState, tally: Tally, stops: Stops, *, axis_name: str | None
) -> tuple[TrainState, Tally, tuple[Count, Tally]]:
    """Step to each stop. Returns the state, the open tally, and each stop's count and tally."""
    agent, env = lane.own_settings()

    def step(now: tuple[TrainState, Tally]) -> tuple[TrainState, Tally]:
        state, metrics = core.step(agent, env, now[0])
        return state, now[1].add(metrics)

    def go_to(now: tuple[TrainState, Tally], stop: Stops) -> tuple[Any, Any]:
        state, tally = jax.lax.while_loop(lambda now: now[0].clock.steps < stop.steps, step, now)
        still_open = where(stop.ends_row, jax.tree.map(jnp.zeros_like, tally), tally)
        return (state, still_open), (state.clock.steps, tally)

    (state, tally), rows = jax.lax.scan(go_to, (state.replace(axis_name=axis_name), tally), stops)
    return state.replace(axis_name=None), tally, rows


def _score(lane: Lanes, state: TrainState, *, episodes: int) -> Array:
    agent, env = lane.own_settings()
    return core.evaluate(Policy(agent, state), env, evaluation_key(lane.seeds), episodes)


def evaluation_key(seed: Any) -> Array:
    """The key of every evaluation of `seed`."""
    return jax.random.fold_in(jax.random.key(seed), _EVALUATION_STREAM)
