"""`make_env`."""

import inspect
import numbers
from collections.abc import Mapping
from typing import Any

from jaxrl.envs import physics_env
from jaxrl.envs.base import Env
from jaxrl.envs.gymnax_env import GymnaxEnv
from jaxrl.envs.gymnax_import import import_gymnax
from jaxrl.envs.gymnax_params import differences, param_names, with_changes
from jaxrl.envs.host import HostEnv
from jaxrl.envs.textbook import TEXTBOOK
from jaxrl.errors import UsageError, unknown_name

SUITES = ("gymnasium/", physics_env.BRAX, physics_env.PLAYGROUND)


def environment_names() -> list[str]:
    """Every name that `make_env` takes, besides those that begin with a suite's."""
    return [*import_gymnax().registered_envs, *TEXTBOOK]


def has_known_name(env: Env) -> bool:
    """Whether `make_env` takes the name of `env`. It imports no suite that `env` does not use."""
    if isinstance(env, HostEnv | physics_env.PhysicsEnv):
        return env.name.startswith(SUITES)
    return env.name in (environment_names() if isinstance(env, GymnaxEnv) else TEXTBOOK)


def make_env(env: Any, params: Any = None, **changes: Any) -> Any:
    """An environment from its name, or from one of gymnax, Brax, Playground or Gymnasium.

    A name is gymnax's, or begins with "gymnasium/", "brax/" or "playground/". For Gymnasium, a
    function that makes the environment serves too.

    `params` is a gymnax environment's `EnvParams`, or a dict of changes. Keywords change single
    parameters or, with a name, go to the constructor if it takes them.

    >>> make_env("CartPole-v1", gravity=5.0).params.gravity
    np.float32(5.0)
    """
    if isinstance(params, Mapping):
        params, changes = None, {**params, **changes}
    if isinstance(env, Env) and params is None:
        return env.with_params(**changes) if changes else env
    if isinstance(env, str) and env in TEXTBOOK:
        return _textbook(env, params, changes)
    if (other := _from_another_suite(env, changes)) is not None:
        if params is not None:
            raise UsageError(
                f"{other.name} takes its parameters as keywords or a dict, got {params!r}"
            )
        return other
    if isinstance(env, str):
        simulator, options = _construct(env, changes)
        named = make_env(
            simulator, params, **{k: v for k, v in changes.items() if k not in options}
        )
        return named.replace(name=env, options=tuple(sorted(options.items())))
    if isinstance(env, Env | type) or not hasattr(env, "step"):
        raise UsageError(f"make_env takes a name or an instance of an environment, got {env!r}")
    defaults = getattr(env, "default_params", None)
    if params is None:
        params = defaults
    elif type(params) is type(defaults) and param_names(params):
        params, changes = defaults, {**differences(params, defaults), **changes}
    return GymnaxEnv.adapt(env, with_changes(params, changes))


def _from_another_suite(env: Any, changes: dict[str, Any]) -> Env | None:
    if isinstance(env, str) and env.startswith((physics_env.BRAX, physics_env.PLAYGROUND)):
        return physics_env.by_name(env, changes)
    if hasattr(env, "action_size") and not isinstance(env, type):
        return physics_env.PhysicsEnv.adapt(env).with_params(**changes)
    if isinstance(env, str) and env.startswith(SUITES):
        from jaxrl.envs import gymnasium_env

        return gymnasium_env.by_name(env, changes)
    if hasattr(env, "step_env") or not (callable(env) or hasattr(env, "np_random")):
        return None
    from jaxrl.envs import gymnasium_env

    if changes:
        raise UsageError("your own Gymnasium environment takes its parameters where you make it")
    return gymnasium_env.own(env)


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
    gymnax = import_gymnax()
    if name not in environment_names():
        import gymnasium

        prefixed = {known: SUITES[0] + known for known in gymnasium.registry}
        if name in prefixed or name.startswith("ALE/"):
            raise UsageError(f"unknown environment {name!r}; did you mean {SUITES[0] + name!r}?")
        raise unknown_name("environment", name, [*environment_names(), *prefixed.values()])
    env, params = gymnax.make(name)
    options = inspect.signature(type(env)).parameters.keys() - set(param_names(params))
    for unknown in changes.keys() - options - set(param_names(params)):
        raise unknown_name("environment parameter", unknown, [*param_names(params), *options])
    taken = {key: changes[key] for key in changes.keys() & options}
    return gymnax.make(name, **taken)[0] if taken else env, taken
