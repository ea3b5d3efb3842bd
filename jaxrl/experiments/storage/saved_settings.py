"""The settings that a run saves, and the arguments that they give again."""

from collections.abc import Mapping
from typing import Any

from jaxrl.core import Agent
from jaxrl.envs import Env
from jaxrl.errors import UsageError
from jaxrl.experiments.schedule import Schedule
from jaxrl.experiments.search import Search, Uniform, split_changes
from jaxrl.experiments.storage.folder import Folder
from jaxrl.experiments.storage.parts import plain, plain_agent, plain_env
from jaxrl.experiments.storage.settings_file import (
    OTHER_KEYS,
    RUN_KEYS,
    SEARCH_KEYS,
    arguments_from,
    on_top,
)
from jaxrl.text import shown


def plain_settings(agent: Agent, env: Env, schedule: Schedule, **more: Any) -> dict[str, Any]:
    """The settings that repeat a run. Those of `more` that are None are left out."""
    options = {name: value for name, value in (vars(schedule) | more).items() if value is not None}
    if schedule.seeds == tuple(range(len(schedule.seeds))):
        options["seeds"] = len(schedule.seeds)
    if "vary" in options:
        options["vary"] = _plain_vary(options["vary"])
    for name in agent.schema.keys() & {*OTHER_KEYS, *RUN_KEYS}:
        raise UsageError(
            f"{name} is an argument of a run, so an agent's setting needs another name"
        )
    own = plain_agent(agent)
    return {"agent": own["agent"], **plain_env(env), **plain(options), "preset": False, **own}


def member_settings(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of one member of a sweep, from the sweep's and its plain `changes`."""
    own, params = split_changes(changes)
    common = {name: value for name, value in settings.items() if name not in SEARCH_KEYS}
    return on_top(common, own | {"env_params": params})


def restored_arguments(
    folder: Folder, *, agent: Agent | None, env: Env | None, vary: Mapping[str, Any] | None
) -> dict[str, Any]:
    """The arguments that `folder` was written with. Given parts must match the saved ones."""
    saved = dict(folder.settings)
    if agent is not None:
        _check_same(folder, "agent", plain_agent(_instance(agent, Agent)), saved)
        saved = {name: value for name, value in saved.items() if name not in agent.schema}
        saved["agent"] = agent
    if env is not None:
        given = plain_env(_instance(env, Env))
        _check_same(folder, "env", {"env": given["env"]}, saved)
        _check_same(folder, "env", given["env_params"], saved["env_params"])
        saved["env"] = env
    if vary is not None:
        vary = Search(vary, samples=1).vary
        _check_same(folder, "vary", {"vary": _plain_vary(vary)}, {"vary": saved.get("vary")})
        saved["vary"] = {name: vary[name] for name in saved["vary"]}
    return arguments_from(saved)


def _check_same(folder: Folder, part: str, given: dict[str, Any], saved: dict[str, Any]) -> None:
    for name, value in given.items():
        if saved.get(name, value) != value:
            raise UsageError(
                f"{part}= does not match {folder.path}: {name} is {shown(value)}, "
                f"but was saved as {shown(saved[name])}"
            )


def _instance(part: Any, cls: type) -> Any:
    if not isinstance(part, cls):
        raise UsageError(f"expected an {cls.__name__}, as given to train, got {part!r}")
    return part


def _plain_vary(vary: Mapping[str, Any]) -> dict[str, Any]:
    return {k: str(v) if isinstance(v, Uniform) else plain(v) for k, v in vary.items()}
