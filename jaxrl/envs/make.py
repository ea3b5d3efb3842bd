"""`make_env`."""

import inspect
import numbers
from collections.abc import Mapping
from typing import Any

from jaxrl.envs.base import Env
from jaxrl.envs.gymnax_env import GymnaxEnv
from jaxrl.envs.gymnax_params import differences, param_names, with_changes
from jaxrl.envs.textbook import TEXTBOOK
from jaxrl.errors import UsageError, unknown_name


def environment_names() -> list[str]:
    """Every name that `make_env` takes."""
    import gymnax

    return [*gymnax.registered_envs, *TEXTBOOK]


def has_known_name(env: Env) -> bool:
    """Whether `make_env` takes the name of `env`. It imports no suite that `env` does not use."""
    return env.name in (environment_names() if isinstance(env, GymnaxEnv) else TEXTBOOK)


def make_env(env: Any, params: Any = None, **changes: Any) -> Any:
    """An environment from its name, or from a gymnax environment, wrapped or not.

    `params` is the environment's `EnvParams` or a dict of changes to its defaults. Keywords change
    single parameters or, with a name, go to the constructor if it takes them.

    >>> make_env("CartPole-v1", gravity=5.0).params.gravity
    np.float32(5.0)
    """
    if isinstance(params, Mapping):
        params, changes = None, {**params, **changes}
    if isinstance(env, Env) and params is None and not changes:
        return env
    if isinstance(env, str) and env in TEXTBOOK:
        return _textbook(env, params, changes)
    if isinstance(env, str):
        simulator, options = _construct(env, changes)
        named = make_env(
            simulator, params, **{k: v for k, v in changes.items() if k not in options}
        )
        return named.replace(name=env, options=tuple(sorted(options.items())))
    if isinstance(env, Env | type) or not hasattr(env, "step"):
        raise UsageError(
            f"make_env takes a name or an instance of a gymnax environment, got {env!r}"
        )
    defaults = getattr(env, "default_params", None)
    if params is None:
        params = defaults
    elif type(params) is type(defaults) and param_names(params):
        params, changes = defaults, {**differences(params, defaults), **changes}
    return GymnaxEnv.adapt(env, with_changes(params, changes))


def _textbook(name: str, params: Any, changes: dict[str, Any]) -> Env:
    if params is not None:
        raise UsageError(f"{name} takes its parameters as keywords or a dict, got {params!r}")
    options = inspect.signature(TEXTBOOK[name]).parameters
    for option, value in changes.items():
        if option not in options:
            raise unknown_name("environment parameter", option, options)
        if not isinstance(value, numbers.Real):
            raise UsageError(f"environment parameter {option} must be a number, got {value!r}")
    given = {option: changes.get(option, known.default) for option, known in options.items()}
    del given["time_limit"]  # It is a leaf, which compiles nothing again.
    return TEXTBOOK[name](**changes).replace(options=tuple(given.items()))


def _construct(name: str, changes: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The named environment, and the changes that its constructor took."""
    import gymnax

    if name not in environment_names():
        raise unknown_name("environment", name, environment_names())
    env, params = gymnax.make(name)
    options = inspect.signature(type(env)).parameters.keys() - set(param_names(params))
    for unknown in changes.keys() - options - set(param_names(params)):
        raise unknown_name("environment parameter", unknown, [*param_names(params), *options])
    taken = {key: changes[key] for key in changes.keys() & options}
    return gymnax.make(name, **taken)[0] if taken else env, taken
