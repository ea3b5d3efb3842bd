"""`train`."""

import contextlib
import functools
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from jaxrl.core import Agent
from jaxrl.core.checks import check_trainable
from jaxrl.core.ranges import COUNT
from jaxrl.envs import Env
from jaxrl.errors import NonFiniteError
from jaxrl.experiments import cluster
from jaxrl.experiments.lanes import Lanes
from jaxrl.experiments.loggers import logger_names, open_logger
from jaxrl.experiments.loop import Loop
from jaxrl.experiments.run import Run
from jaxrl.experiments.schedule import Schedule, default_episodes
from jaxrl.experiments.storage import reports
from jaxrl.experiments.storage.checkpoints import Checkpoints
from jaxrl.experiments.storage.folder import Folder, new_folder
from jaxrl.experiments.storage.saved_settings import plain_settings
from jaxrl.experiments.supervision import supervise


def train(
    agent: Agent,
    env: Env,
    *,
    steps: int,
    seeds: int | Iterable[int] = 1,
    shards: int = 1,
    eval_episodes: int | None = None,
    eval_every: int | None = None,
    log_every: int | None = None,
    callback: Callable[[Run], Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    checkpoint_every: int | None = None,
    loggers: Sequence[str] = (),
) -> Run:
    """Train all `seeds` as one compiled program, spread over the devices.

    Args:
        steps: Environment steps per seed, rounded up to whole rollouts.
        seeds: A count, meaning 0, 1, …, or the seeds. Seed s starts from `jax.random.key(s)`.
        shards: Over how many devices to split each seed's environments, replay and batches.
        eval_episodes: Greedy episodes per seed in each evaluation; 0 for none. By default 100, or
            10 for an environment on the host.
        eval_every: Steps between evaluations; 0 for only the final one. By default, a tenth of
            the budget if there is an `out`, and else 0.
        log_every: Steps between rows of `run.log`; by default, a hundredth of the budget.
        callback: Gets the run so far about twice a second, at the end, and every `log_every`
            steps. If it returns True, the run is saved and returned unfinished.
        out: A folder for the settings, metrics and checkpoints, for `load` and `resume`.
        checkpoint_every: Steps between checkpoints; by default, there is one a minute.
        loggers: Where else the metrics go as they come: "tensorboard", "wandb".

    A seed that meets a NaN or an infinity goes to `run.failures` with a warning, and the others
    finish. If none is left, this raises `NonFiniteError`.
    """
    check_trainable(agent, env)
    eval_episodes = default_episodes(eval_episodes, env)
    schedule = Schedule(steps, seeds, eval_episodes, eval_every, log_every, checkpoint_every)  # type: ignore[arg-type]
    schedule.total_steps(agent)
    shards = COUNT.integer("shards", shards)
    agent.shard(shards)
    more = {"shards": shards if shards > 1 else None, "loggers": logger_names(loggers, out)}
    settings = plain_settings(agent, env, schedule, **more)
    with new_folder(out, settings) as folder:
        return carry_out(agent, env, schedule, settings, folder, callback)


def carry_out(
    agent: Agent,
    env: Env,
    schedule: Schedule,
    settings: dict[str, Any],
    folder: Folder | None,
    callback: Callable[[Run], Any] | None,
    devices: int | None = None,
) -> Run:
    """Train from the last checkpoint in `folder`, or else from the start."""
    saved, shards = None, settings.get("shards", 1)
    if folder is not None:
        schedule = schedule.evaluating_by_default()
        with cluster.together():
            if checkpoint := Checkpoints(folder).latest():
                saved = checkpoint.progress(agent.shard(shards), env)
                devices = devices or checkpoint.cpu_devices
    lanes = Lanes.of([(agent, env)], schedule.seeds)
    loop = Loop(lanes, schedule, saved=saved, shards=shards, most_devices=devices)
    run = Run(
        agent=agent,
        env=env,
        settings=settings,
        seeds=schedule.seeds,
        progress=loop.progress,
        folder=folder.path if folder else None,
    )
    with contextlib.ExitStack() as stack:
        writers: list[Callable[[], None]] = []
        if folder is not None:
            with cluster.together():
                for name in settings.get("loggers", ()) if cluster.is_first() else ():
                    writers.append(stack.enter_context(open_logger(name, run, folder)))
                writers.append(reports.live_metrics(run, folder))
                reports.write_summary(run, folder)
            folder.keep()

        def look() -> None:
            for write in writers:
                write()
            if not run.healthy.any():
                if folder is not None:
                    reports.write_summary(run, folder)
                first, *others = run.failures.values()
                raise NonFiniteError(first + f"; all {len(run.seeds)} seeds failed" * bool(others))

        def save(folder: Folder) -> None:
            Checkpoints(folder).save(loop)
            with cluster.together():
                reports.write_summary(run, folder)

        with cluster.together():
            look()
        call = functools.partial(callback, run) if callback else None
        supervise(loop, schedule, folder, save=save, look=look, callback=call)
    if cluster.several():  # So that one process can then use a policy without the others.
        run.progress.keep_only_policies(agent)
    for failure in run.failures.values():
        warnings.warn(failure, RuntimeWarning, stacklevel=3)
    return run
