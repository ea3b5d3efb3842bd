"""The programs of a run on a host environment, with the arguments and results of compiled ones."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxrl import core
from jaxrl.blocks import where
from jaxrl.core import Count, TrainState, host_evaluation, hosting
from jaxrl.core.evaluation import MAX_STEPS
from jaxrl.envs import HostEnv, Simulators
from jaxrl.experiments.devices import Grid, over_seeds
from jaxrl.experiments.lanes import LANE_AXES, Lanes
from jaxrl.experiments.process import compiler_options
from jaxrl.experiments.programs import Stops, evaluation_key, programs
from jaxrl.experiments.tally import Tally


class HostPrograms:
    """All lanes share one vector of simulators, and one call a step chooses all their actions."""

    def __init__(self, env: HostEnv, grid: Grid, axes: TrainState) -> None:
        self.start, self.tally, *_ = programs(grid, axes)
        self._env, self._simulators = env, None
        self._explore, self._exploit, self._learn = _parts(grid, axes)

    def calls(self, *_: Any) -> list[tuple[Any, ...]]:
        """None that can be compiled before there are real states."""
        return []

    def compile(self, lanes: Lanes, states: TrainState, tally: Tally) -> jax.stages.Compiled:
        """Start the simulators, and compile. Returns the update."""
        agent, count = lanes.agent, len(lanes.seeds)
        self._simulators = Simulators(self._env, (count, agent.num_envs))  # type: ignore[assignment]
        blank = jax.vmap(hosting.blank_collection, (None, None, core.axes(agent)))
        collected = jax.eval_shape(blank, agent, self._env, states)
        assert states.episodes is not None
        obs, never = (
            jax.tree.map(np.array, states.episodes.obs),
            np.zeros((count, agent.num_envs), bool),
        )
        draw = hosting.draw_ahead(agent, self._env, states.key)[1][0]
        hosting.bound(self._explore, lanes, states)(states.episodes.carry, obs, never, draw)
        return self._learn.lower(lanes, states, tally, collected, np.ones(count, bool)).compile()

    def chunk(
        self, lanes: Lanes, states: TrainState, tally: Tally, stops: Stops
    ) -> tuple[TrainState, Tally, tuple[Count, Tally]]:
        """Step to each stop, as the compiled chunk does."""
        agent, rows = lanes.agent, []
        steps = np.broadcast_to(states.clock.steps.read(), len(lanes.seeds))
        for stop, ends_row in zip(stops.steps.read(), stops.ends_row, strict=True):
            while (behind := steps < stop).any():
                assert self._simulators is not None and states.episodes is not None
                act = hosting.bound(self._explore, lanes, states)
                collected = hosting.collect(
                    agent, self._env, self._simulators, act, states.episodes.carry, states.key
                )
                states, tally = self._learn(lanes, states, tally, collected, behind)
                steps = np.broadcast_to(states.clock.steps.read(), steps.shape)
            rows.append((Count.of(steps), jax.tree.map(np.array, tally)))
            if ends_row:
                tally = jax.device_put(jax.tree.map(np.zeros_like, rows[-1][1]))
        return states, tally, jax.tree.map(lambda *leaves: np.stack(leaves, axis=1), *rows)

    def score(self, lanes: Lanes, states: TrainState, episodes: int) -> np.ndarray:
        """The greedy returns, `[lanes, episodes]`."""
        seeds = np.asarray(_evaluation_seeds(lanes.seeds, episodes))
        act = hosting.bound(self._exploit, lanes, states)
        return host_evaluation.play(lanes.agent, self._env, act, seeds, MAX_STEPS)


@functools.cache
def _parts(grid: Grid, axes: TrainState) -> tuple[Any, Any, Any]:
    def over_lanes(act: Callable[..., Any], draw_axis: int | None) -> Callable[..., Any]:
        def one(lane: Lanes, *arguments: Any) -> Any:
            return act(lane.own_settings()[0], *arguments)

        return over_seeds(one, (LANE_AXES, axes, 0, 0, 0, draw_axis), 0, grid)

    learn = over_seeds(_learn, (LANE_AXES, axes, 0, 0, 0), (axes, 0), grid)
    learn = jax.jit(learn, donate_argnums=1, compiler_options=compiler_options())
    return over_lanes(hosting.explore, 0), over_lanes(host_evaluation.exploit, None), learn


def _learn(
    lane: Lanes, state: TrainState, tally: Tally, collected: hosting.Collected, behind: Array
) -> tuple[TrainState, Tally]:
    agent, _ = lane.own_settings()
    episodes, key, trajectory = hosting.finish(agent, state, collected)
    after, metrics = core.update(agent, state.replace(episodes=episodes, key=key), trajectory)
    if agent.whole_episodes:  # A seed that has passed the stop waits for the others.
        return where(behind, (after, tally.add(metrics)), (state, tally))
    return after, tally.add(metrics)


@functools.partial(jax.jit, static_argnums=1)
def _evaluation_seeds(seeds: Array, episodes: int) -> Array:
    return jax.vmap(lambda seed: hosting.reset_seeds(evaluation_key(seed), episodes))(seeds)
