"""Changes to the parameters of a gymnax environment."""

import dataclasses
import numbers
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxrl.errors import UsageError, unknown_name
from jaxrl.text import as_typed


def param_names(params: Any) -> list[str]:
    """The names of the fields of `params`."""
    if not dataclasses.is_dataclass(params):
        return []
    return [field.name for field in dataclasses.fields(params)]


def free_params(params: Any) -> dict[str, Any]:
    """The fields of `params`, less those that follow from others and would then hold them back."""
    fields = {name: as_typed(getattr(params, name)) for name in param_names(params)}
    typed = dataclasses.replace(params, **fields) if fields else params
    for name, value in _derived(typed, {"masspole": None}).items():
        if np.allclose(value, fields[name], rtol=1e-6, atol=0):
            del fields[name]
    return fields


def with_changes(params: Any, changes: Mapping[str, Any]) -> Any:
    """`params` with `changes` checked and applied, and with the fields that depend on them."""
    for name in changes.keys() - set(param_names(params)):
        raise unknown_name("environment parameter", name, param_names(params))
    if changes:
        checked = {name: _like(getattr(params, name), new, name) for name, new in changes.items()}
        params = dataclasses.replace(params, **checked)
        params = dataclasses.replace(params, **_derived(params, changes))
    return jax.tree.map(_strongly_typed, params)


def differences(params: Any, defaults: Any) -> dict[str, Any]:
    """The fields of `params` that may differ from those of `defaults`."""
    pairs = {name: (getattr(params, name), getattr(defaults, name)) for name in param_names(params)}
    return {
        name: new
        for name, (new, old) in pairs.items()
        if not (isinstance(new, numbers.Real) and isinstance(old, numbers.Real) and new == old)
    }


def _derived(params: Any, changes: Mapping[str, Any]) -> dict[str, Any]:
    """gymnax leaves CartPole's sum and product of masses as they were, so a new mass is ignored."""
    from gymnax.environments.classic_control import cartpole

    derived = {}
    if isinstance(params, cartpole.EnvParams):
        if changes.keys() & {"masscart", "masspole"}:
            derived["total_mass"] = params.masscart + params.masspole
        if changes.keys() & {"masspole", "length"}:
            derived["polemass_length"] = params.masspole * params.length
    return {name: value for name, value in derived.items() if name not in changes}


def _like(old: Any, new: Any, name: str) -> Any:
    """`new` in the type of `old` where that loses nothing, so that 10 and 10.0 trace once."""
    if isinstance(new, jax.core.Tracer) or not isinstance(old, numbers.Real | np.bool_):
        return new
    if np.ndim(new) or np.asarray(new).dtype.kind not in "biuf" or np.isnan(new):
        raise UsageError(f"environment parameter {name} must be a number, got {new!r}")
    if name == "max_steps_in_episode" and new < 1:
        raise UsageError(f"environment parameter {name} must be at least 1, got {new!r}")
    if isinstance(old, bool | np.bool_) and new in (0, 1):
        return bool(new)
    fits = isinstance(old, numbers.Integral) and abs(new) < 2**31 and new == int(new)
    return int(new) if fits else float(new)


def _strongly_typed(leaf: Any) -> Any:
    if isinstance(leaf, bool):
        return np.bool_(leaf)
    if isinstance(leaf, int | np.signedinteger):
        return np.int32(leaf)
    return np.float32(leaf) if isinstance(leaf, float | np.floating) else leaf
