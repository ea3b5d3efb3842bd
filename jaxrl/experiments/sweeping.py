"""`sweep`."""

import functools
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from jaxrl.core import Agent
from jaxrl.core.checks import check_agent_and_env
from jaxrl.envs import Env
from jaxrl.errors import UsageError
from jaxrl.experiments import cluster
from jaxrl.experiments.lanes import Lanes, program_key
from jaxrl.experiments.loop import Loop
from jaxrl.experiments.memory import TooLargeError
from jaxrl.experiments.progress import Progress
from jaxrl.experiments.ranking import Sweep, finished_members
from jaxrl.experiments.run import Run
from jaxrl.experiments.schedule import Schedule, default_episodes
from jaxrl.experiments.search import Search, member
from jaxrl.experiments.storage import reports
from jaxrl.experiments.storage.checkpoints import Checkpoint, Checkpoints, batch_checkpoints
from jaxrl.experiments.storage.folder import Folder, new_folder
from jaxrl.experiments.storage.parts import plain
from jaxrl.experiments.storage.saved_settings import member_settings, plain_settings
from jaxrl.experiments.supervision import supervise

# Room for evaluation, checkpoints and whatever else the machine does.
_SHARE_OF_MEMORY = 0.7


def sweep(
    agent: Agent,
    env: Env,
    vary: Mapping[str, Any],
    *,
    steps: int,
    seeds: int | Iterable[int] = 1,
    samples: int | None = None,
    search_seed: int = 0,
    at_once: int | None = None,
    eval_episodes: int | None = None,
    eval_every: int | None = None,
    log_every: int | None = None,
    callback: Callable[[Sweep[Run]], Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    checkpoint_every: int | None = None,
) -> Sweep[Run]:
    """Train every combination of the values in `vary`, or random `samples`, on all `seeds`.

    Members that differ only in numbers run as one compiled program. The arguments that `train`
    has too mean the same, except that only the final evaluation is on by default.

    Args:
        vary: Lists of values by setting, or by "env.NAME" for a parameter of the environment.
            With `samples`, also `Uniform` and `LogUniform` ranges.
        samples: How many members to draw; by default, the whole grid.
        search_seed: Decides those draws.
        at_once: The most seeds, over all members, to train together; by default, all that fit.
        callback: Gets the sweep so far about twice a second.
    """
    check_agent_and_env(agent, env)
    eval_episodes = default_episodes(eval_episodes, env)
    schedule = Schedule(steps, seeds, eval_episodes, eval_every, log_every, checkpoint_every)  # type: ignore[arg-type]
    if not schedule.eval_episodes:
        raise UsageError("a sweep ranks its members by evaluation, so eval_episodes must not be 0")
    search = Search(vary, samples, search_seed, at_once)
    settings = plain_settings(agent, env, schedule, **vars(search))
    sweeper = Sweeper(agent, env, schedule, search, settings)
    with new_folder(out, settings, members=plain(sweeper.changes)) as folder:
        return sweeper.carry_out(folder, callback)


class Sweeper:
    """Runs a sweep's lanes in batches. Lane `m·seeds + s` is seed s of member m."""

    def __init__(
        self, agent: Agent, env: Env, schedule: Schedule, search: Search, settings: dict[str, Any]
    ) -> None:
        self.changes = search.changes(agent, env)
        self._members = [member(agent, env, changes) for changes in self.changes]
        for changed, _ in self._members:
            schedule.total_steps(changed)
        self._schedule, self._settings, self._at_once = schedule, settings, search.at_once
        self._seeds = len(schedule.seeds)
        self._batches: list[tuple[np.ndarray, Progress]] = []
        self.result: Sweep[Run] = Sweep(len(self._members))

    def take_in(self, folder: Folder) -> Checkpoint | None:
        """Rank the batches that have finished in `folder`. Returns the one that has not."""
        for checkpoint in batch_checkpoints(folder):
            if not checkpoint.finished:
                return checkpoint
            self._rank(checkpoint.lanes, self._restored(checkpoint), folder)
        return None

    def carry_out(
        self,
        folder: Folder | None,
        callback: Callable[[Sweep[Run]], Any] | None,
        devices: int | None = None,
    ) -> Sweep[Run]:
        """Run the lanes that `folder` has not finished."""
        unfinished = folder and self.take_in(folder)
        for numbers, lanes in self._groups():
            width = None
            while len(left := np.flatnonzero(~np.isin(numbers, self._done()))):
                if unfinished:
                    loop = Loop(
                        lanes.take(np.searchsorted(numbers, unfinished.lanes)),
                        self._schedule,
                        saved=self._restored(unfinished),
                        width=unfinished.width,
                        most_devices=devices or unfinished.cpu_devices,
                    )
                else:
                    loop = self._largest_loop(lanes.take(left), width, devices)
                batch = numbers[left[: len(loop.progress.steps)]]
                if self._run(loop, batch, folder, callback):
                    return self.result
                unfinished, width = None, loop.width
                del loop  # Its memory is the next batch's.
        if folder is not None:
            reports.write_ranking(self.result, folder)
        if failed := sum(bool(run.failures) for run in self.result.runs):
            message = f"seeds failed in {failed} of {len(self._members)} members, which rank last"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return self.result

    def _groups(self) -> list[tuple[np.ndarray, Lanes]]:
        """The lanes that can share a program, and their numbers."""
        groups: dict[Any, list[int]] = {}
        for index, parts in enumerate(self._members):
            groups.setdefault(program_key(parts), []).append(index)
        return [
            (
                np.add.outer(np.array(indices) * self._seeds, range(self._seeds)).ravel(),
                Lanes.of([self._members[index] for index in indices], self._schedule.seeds),
            )
            for indices in groups.values()
        ]

    def _done(self) -> list[int]:
        return [lane for numbers, _ in self._batches for lane in numbers]

    def _largest_loop(self, lanes: Lanes, width: int | None, devices: int | None) -> Loop:
        """The first of the fewest equal batches that fit. Later ones keep its width and program."""
        count, same_program = len(lanes.seeds), width is not None
        width = width or self._at_once or count
        while True:
            if not same_program:
                width = -(-count // -(-count // width))
            try:
                first = lanes.take(slice(width))
                share = 1.0 if width == 1 else _SHARE_OF_MEMORY
                return Loop(
                    first, self._schedule, width=width, most_devices=devices, share_of_memory=share
                )
            except TooLargeError as error:
                if width == 1:
                    raise
                width, same_program = max(1, int(width * error.share)), False

    def _run(
        self,
        loop: Loop,
        numbers: np.ndarray,
        folder: Folder | None,
        callback: Callable[..., Any] | None,
    ) -> bool:
        """Returns whether the callback asked to stop."""
        progress, done = loop.progress, len(self._done())

        def look() -> None:
            lanes = done + len(numbers) * progress.stop / progress.total_steps
            self.result.share_done = lanes / (len(self._members) * self._seeds)
            if progress.finished:  # Replay and optimisers must make way for the next batch.
                progress.keep_only_policies(self._members[0][0])
                self._rank(numbers, progress, folder)

        def save(folder: Folder) -> None:
            Checkpoints(folder, batch).save(loop, numbers)
            if progress.finished:
                with cluster.together():
                    reports.write_ranking(self.result, folder)

        batch = len(self._batches)
        if folder is not None:
            folder.keep()
        call = functools.partial(callback, self.result) if callback else None
        return supervise(loop, self._schedule, folder, save=save, look=look, callback=call)

    def _restored(self, checkpoint: Checkpoint) -> Progress:
        return checkpoint.progress(*self._members[checkpoint.lanes[0] // self._seeds])

    def _rank(self, numbers: np.ndarray, progress: Progress, folder: Folder | None) -> None:
        self._batches.append((numbers, progress))
        self.result.share_done = len(self._done()) / (len(self._members) * self._seeds)
        among = np.unique(numbers // self._seeds)
        self.result.add(
            Run(
                agent=self._members[index][0],
                env=self._members[index][1],
                settings=member_settings(self._settings, plain(self.changes[index])),
                seeds=self._schedule.seeds,
                progress=gathered,
                varied=self.changes[index],
                folder=folder.path if folder else None,
            )
            for index, gathered in finished_members(self._batches, self._seeds, among)
        )
