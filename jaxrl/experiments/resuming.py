"""Opening a stored run or sweep: `load`, `resume`, and its results alone."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from typing import Any

from jaxrl.core import Agent
from jaxrl.core.ranges import COUNT
from jaxrl.envs import Env
from jaxrl.errors import UsageError
from jaxrl.experiments import cluster
from jaxrl.experiments.ranking import finished_members
from jaxrl.experiments.run import Results, Run
from jaxrl.experiments.schedule import Schedule
from jaxrl.experiments.search import Search
from jaxrl.experiments.storage.checkpoints import Checkpoint, Checkpoints, batch_checkpoints
from jaxrl.experiments.storage.folder import Folder
from jaxrl.experiments.storage.saved_settings import member_settings, restored_arguments
from jaxrl.experiments.sweeping import Sweeper
from jaxrl.experiments.training import carry_out


def load(
    folder: str | os.PathLike[str],
    *,
    agent: Agent | None = None,
    env: Env | None = None,
    vary: Mapping[str, Any] | None = None,
) -> Any:
    """The `Run` or `Sweep` in `folder`, as of its last checkpoint. It may still be under way.

    A folder holds no code. If the agent, its torso or optimiser, the environment or a varied value
    is your own, pass it again; one that differs from what was saved is refused.
    """
    stored = Folder.open(folder)
    arguments = restored_arguments(stored, agent=agent, env=env, vary=vary)
    if "vary" in arguments:
        sweeper = _sweeper(stored, arguments)
        sweeper.take_in(stored)
        return sweeper.result
    agent, env = arguments["agent"], arguments["env"]
    return Run(
        agent=agent,
        env=env,
        settings=stored.settings,
        seeds=_from(arguments, Schedule).seeds,
        progress=_last_checkpoint(stored).progress(agent.shard(arguments.get("shards", 1)), env),
        folder=stored.path,
    )


def resume(
    folder: str | os.PathLike[str],
    *,
    agent: Agent | None = None,
    env: Env | None = None,
    vary: Mapping[str, Any] | None = None,
    callback: Callable[[Any], Any] | None = None,
    devices: int | None = None,
) -> Any:
    """Finish the run or sweep in `folder`, from its last checkpoint. Parts are as for `load`.

    `devices` is the most to use. On CPU it is by default as many as before, since only then is the
    result bitwise that of an unbroken run. Several processes always use all their devices.
    """
    with cluster.together():
        stored = Folder.open(folder)
    cluster.check_same({"folder": stored.record})
    devices = None if devices is None else COUNT.integer("devices", devices)
    with stored.writing():
        arguments = restored_arguments(stored, agent=agent, env=env, vary=vary)
        if "vary" in arguments:
            return _sweeper(stored, arguments).carry_out(stored, callback, devices)
        parts = arguments["agent"], arguments["env"], _from(arguments, Schedule)
        return carry_out(*parts, stored.settings, stored, callback, devices)


def load_results(folder: str | os.PathLike[str]) -> list[Results]:
    """The numbers of a run, or of a sweep's finished members. They need no custom parts."""
    stored = Folder.open(folder)
    common = {"seeds": _from(stored.settings, Schedule).seeds, "folder": stored.path}
    if "vary" not in stored.settings:
        progress = _last_checkpoint(stored).results()
        return [Results(settings=stored.settings, progress=progress, **common)]
    members = stored.record["members"]
    batches = [(each.lanes, each.results()) for each in batch_checkpoints(stored) if each.finished]
    return [
        Results(
            settings=member_settings(stored.settings, members[index]),
            progress=progress,
            varied=members[index],
            **common,
        )
        for index, progress in finished_members(batches, len(common["seeds"]), range(len(members)))
    ]


def _last_checkpoint(folder: Folder) -> Checkpoint:
    if (checkpoint := Checkpoints(folder).latest()) is None:
        raise UsageError(
            f"{folder.path} has no checkpoint yet; if it has stopped, {folder.how_to_resume}"
        )
    return checkpoint


def _sweeper(folder: Folder, arguments: dict[str, Any]) -> Sweeper:
    plan = _from(arguments, Schedule), _from(arguments, Search)
    return Sweeper(arguments["agent"], arguments["env"], *plan, folder.settings)


def _from(arguments: dict[str, Any], cls: Any) -> Any:
    names = {field.name for field in dataclasses.fields(cls)} & arguments.keys()
    return cls(**{name: arguments[name] for name in names})
