"""The arguments of `train` and `sweep` from a settings file, flags and presets."""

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
from jaxrl.experiments.search import ENV_PREFIX, Search
from jaxrl.experiments.storage.files import read_toml
from jaxrl.experiments.storage.parts import UNSET, is_custom, plain

DEFAULT_STEPS = 500_000
SEARCH_KEYS = [field.name for field in dataclasses.fields(Search)]
TRAIN_KEYS = ["shards", "loggers"]
RUN_KEYS = [
    *(field.name for field in dataclasses.fields(Schedule)),
    "out",
    *TRAIN_KEYS,
    *SEARCH_KEYS,
]
OTHER_KEYS = ["agent", "env", "env_params", "preset", "first_seed"]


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
    known = [*OTHER_KEYS, *RUN_KEYS, *cls.schema]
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


def has_own_parts(settings: Mapping[str, Any]) -> bool:
    """Whether a run's saved `settings` describe code that must be passed again."""
    try:
        starting_point(settings)
    except UsageError:
        return True
    return is_custom(settings["env"])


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
