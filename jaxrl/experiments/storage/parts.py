"""Agents, environments and their parts as plain data, with no code in it.

What plain data cannot rebuild is described in angle brackets, so that it can be recognised.
"""

import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxrl.agents import AGENTS
from jaxrl.core import Agent
from jaxrl.envs import Env, make_env
from jaxrl.envs.make import has_known_name
from jaxrl.errors import UsageError
from jaxrl.experiments.devices import without_keys
from jaxrl.experiments.lanes import program_key
from jaxrl.text import as_typed

UNSET = "unset"


def plain(value: Any) -> Any:
    """`value` in what TOML can hold."""
    value = as_typed(value)
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    return UNSET if value is None else f"<{_describe(value, ())}>"


def is_custom(value: Any) -> bool:
    """Whether plain data holds the description of a part, in place of the part."""
    if isinstance(value, list):
        return any(map(is_custom, value))
    return isinstance(value, str) and value.startswith("<")


def plain_agent(agent: Agent) -> dict[str, Any]:
    """The `agent`'s name, and each setting."""
    names = {cls: name for name, cls in AGENTS.items()}
    settings, default = plain(agent.settings()), type(agent).optimizer
    if agent.optimizer is not default and settings["optimizer"] == plain(default):
        # Or optax's adam would be read back as ours.
        settings["optimizer"] = f"<another {settings['optimizer'][1:]}"
    return {"agent": names.get(type(agent), plain(type(agent))), **settings}


def plain_env(env: Env) -> dict[str, Any]:
    """The `env`'s name and its `env_params`."""
    if is_named(env):
        return {"env": env.name, "env_params": _typed_settings(env)}
    described = f"<{env.name}: {_describe(env.source(), ())}>"
    return {"env": described, "env_params": plain(env.settings())}


def is_named(env: Env) -> bool:
    """Whether `make_env` gives `env` again from its name and its settings."""
    if not has_known_name(env):
        return False
    try:
        again = remade(env, {})
    except UsageError:
        return False
    return program_key(env) == program_key(again) and jax.tree.all(
        jax.tree.map(np.array_equal, env, again)
    )


def remade(env: Env, changes: Mapping[str, Any]) -> Env:
    """A named `env` with `changes`, which may be arguments of its constructor."""
    return make_env(env.name, {**_typed_settings(env), **changes})


def _typed_settings(env: Env) -> dict[str, Any]:
    settings = env.settings().items()
    return {name: value for name, value in settings if isinstance(value, int | float | str)}


def _describe(value: Any, parents: tuple[int, ...]) -> str:
    """Text that is the same in any process, for equal parts: no addresses, and no modules."""
    if id(value) in parents:
        return "…"

    def listed(items: Any) -> str:
        named = items.items() if isinstance(items, Mapping) else ((None, item) for item in items)
        return ", ".join(
            ("" if name is None else f"{name}=") + _describe(item, (*parents, id(value)))
            for name, item in named
        )

    if isinstance(value, np.ndarray | np.generic | jax.Array):
        array = np.asarray(without_keys(value))
        if not array.ndim:
            return repr(as_typed(array))
        return f"{array.dtype}{list(array.shape)} {hashlib.sha256(array.tobytes()).hexdigest()[:8]}"
    if value is None or isinstance(value, int | float | str | np.dtype):
        return repr(value)
    if isinstance(value, list | tuple | Mapping):
        return f"[{listed(value)}]"
    if isinstance(value, functools.partial):
        return f"partial({listed((value.func, *value.args, value.keywords))})"
    if hasattr(value, "__name__") and (callable(value) or inspect.ismodule(value)):
        return str(value.__name__)
    kind = type(value).__name__
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.name != "parent"]
        return f"{kind}({listed({name: getattr(value, name) for name in names})})"
    if hasattr(value, "step") and hasattr(value, "__dict__"):
        return f"{kind}({listed(vars(value))})"
    return kind
