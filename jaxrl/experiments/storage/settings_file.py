"""Settings as TOML: from the arguments of `train` and `sweep`, and back."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxrl.agents import agent_class
from jaxrl.core import Agent
from jaxrl.envs import Env, make_env
from jaxrl.errors import UsageError, unknown_name
from jaxrl.experiments.presets import preset_settings
from jaxrl.experiments.schedule import Schedule
from jaxrl.experiments.search import ENV_PREFIX, Search, Uniform
from jaxrl.experiments.storage.files import read_toml
from jaxrl.experiments.storage.folder import Folder
from jaxrl.experiments.storage.parts import UNSET, is_custom, plain, plain_agent, plain_env
from jaxrl.text import shown

DEFAULT_STEPS = 500_000
SEARCH_KEYS = [field.name for field in dataclasses.fields(Search)]
RUN_KEYS = [*(field.name for field in dataclasses.fields(Schedule)), "out", "loggers", *SEARCH_KEYS]
_OTHER_KEYS = ["agent", "env", "env_params", "preset", "first_seed"]


def read_settings(path: str | os.PathLike[str], **changes: Any) -> dict[str, Any]:
    """The arguments for `train`, or for `sweep` if there is a `vary`, from a TOML file.

    `changes` go on top of the file, and may be your own `agent`, `env`, `torso` or `optimizer`.
    """
    return arguments_from(on_top(read_file(path), changes))


def read_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The keys of a settings file, which may be spelt with hyphens as the flags are."""
    settings: dict[str, Any] = {}
    for key, value in read_toml(Path(path).expanduser()).items():
        if (name := key.replace("-", "_")) in settings:
            raise UsageError(f"{path} sets {name} twice")
        settings[name] = value
    if not str(settings.get("out", "")).isprintable():
        raise UsageError(
            f"out is {settings['out']!r}; put a path with backslashes in 'single quotes'"
        )
    if isinstance(vary := settings.get("vary"), dict):  # TOML reads env.gravity as a table.
        params = _table(vary, "env")
        settings["vary"] = {
            name.replace("-", "_"): values for name, values in vary.items() if name != "env"
        } | {ENV_PREFIX + name: values for name, values in params.items()}
    return settings


def on_top(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` with `changes`. A table changes key by key."""
    merged = {**settings, **changes}
    for name in {"env_params", "vary"} & settings.keys() & changes.keys():
        merged[name] = {**_table(settings, name), **changes[name]}
    return merged


def starting_point(settings: Mapping[str, Any]) -> tuple[Agent, int]:
    """The agent and the budget that `settings` give, on top of any preset."""
    name, env = settings.get("agent"), settings.get("env")
    if name is None:
        raise UsageError('the settings name no agent; add a line such as agent = "ppo"')
    given: dict[str, Any] = {}
    if isinstance(name, Agent):
        cls, given = type(name), name.settings()
    else:
        cls = agent_class(_rebuildable("agent", str(name)))
        if settings.get("preset", True) not in (True, False):
            raise UsageError(f"preset must be true or false, got {settings['preset']!r}")
        if settings.get("preset", True) and isinstance(env, str):
            given = preset_settings(name, env)
    known = [*_OTHER_KEYS, *RUN_KEYS, *cls.schema]
    for key, value in settings.items():
        if key not in known:
            if isinstance(value, Mapping) and value.keys() & set(known):
                raise UsageError(f"settings stand at the top of the file; remove the line [{key}]")
            raise unknown_name("setting", key, known)
        if key in cls.schema and not (isinstance(name, Agent) and is_custom(value)):
            given[key] = _agent_setting(cls, key, value)
    steps = given.pop("steps", DEFAULT_STEPS)
    return cls(**given), settings.get("steps", steps)


def arguments_from(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments for `train` or `sweep` that `settings` give."""
    agent, steps = starting_point(settings)
    env = settings.get("env")
    if env is None:
        raise UsageError('the settings name no environment; add a line such as env = "CartPole-v1"')
    if not isinstance(env, Env):
        env = make_env(_rebuildable("env", env), _table(settings, "env_params"))
    arguments = {key: settings[key] for key in RUN_KEYS if key in settings}
    if "first_seed" in settings:
        arguments["seeds"] = _from_first(settings["first_seed"], settings.get("seeds", 1))
    if "vary" in settings:
        arguments["vary"] = {
            name: [_agent_setting(type(agent), name, value) for value in values]
            if isinstance(values, list) and name in agent.schema
            else values
            for name, values in _table(settings, "vary").items()
        }
    return arguments | {"agent": agent, "env": env, "steps": steps}


def plain_settings(agent: Agent, env: Env, schedule: Schedule, **more: Any) -> dict[str, Any]:
    """The settings that repeat a run. Those of `more` that are None are left out."""
    options = {name: value for name, value in (vars(schedule) | more).items() if value is not None}
    if schedule.seeds == tuple(range(len(schedule.seeds))):
        options["seeds"] = len(schedule.seeds)
    if "vary" in options:
        options["vary"] = _plain_vary(options["vary"])
    for name in agent.schema.keys() & {*_OTHER_KEYS, *RUN_KEYS}:
        raise UsageError(
            f"{name} is an argument of a run, so an agent's setting needs another name"
        )
    own = plain_agent(agent)
    return {"agent": own["agent"], **plain_env(env), **plain(options), "preset": False, **own}


def member_settings(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of one member of a sweep, from the sweep's and its plain `changes`."""
    own = {name: value for name, value in changes.items() if not name.startswith(ENV_PREFIX)}
    params = {name.removeprefix(ENV_PREFIX): changes[name] for name in changes if name not in own}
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


def _agent_setting(cls: type[Agent], name: str, value: Any) -> Any:
    if is_custom(value) and value == plain(default := getattr(cls, name, None)):
        return default
    return None if isinstance(value, str) and value == UNSET else _rebuildable(name, value)


def _rebuildable(name: str, value: Any) -> Any:
    if is_custom(value):
        raise UsageError(
            f"{name} was your own {value}, and a file holds no code; pass it again in Python, "
            "as in jaxrl.load(folder, agent=..., env=...)"
        )
    return value


def _table(settings: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    if not isinstance(table := settings.get(name, {}), Mapping):
        raise UsageError(f"{name} must be a table, under a line [{name}], got {table!r}")
    return table


def _from_first(first: Any, seeds: Any) -> range:
    count = len(Schedule(1, seeds, 0).seeds)
    (first,) = Schedule(1, [first], 0).seeds  # type: ignore[arg-type]
    return range(first, first + count)
