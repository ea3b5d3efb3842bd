"""Frozen, validated settings that are a pytree."""

import dataclasses
import inspect
import typing
from collections import ChainMap
from collections.abc import Iterable
from typing import Any, ClassVar, Literal, Self, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.core.ranges import COUNT, FINITE, Range
from jaxrl.errors import UsageError, unknown_name
from jaxrl.text import as_typed


def setting(default: Any, help: str, range: Range | None = None) -> Any:
    """Declare a setting with its help text and, for numbers, the values that it may take."""
    return dataclasses.field(default=default, metadata={"help": help, "range": range})


@dataclasses.dataclass(frozen=True)
class Setting:
    """What is known about one setting. `kind` is its annotation, less any `| None` on a float."""

    name: str
    kind: Any
    help: str = ""
    range: Range | None = None
    optional: bool = False

    @property
    def choices(self) -> tuple[Any, ...]:
        """The values of a `Literal`; empty for any other kind."""
        return typing.get_args(self.kind) if typing.get_origin(self.kind) is Literal else ()

    def clean(self, value: Any) -> Any:
        """`value`, checked and in its one canonical type, so that equal settings trace once."""
        if self.optional and value is None:
            return None
        if self.kind is float:
            if isinstance(value, jax.core.Tracer):
                return jax.lax.convert_element_type(value, jnp.float32)
            (self.range or FINITE).check(self.name, value)
            return np.asarray(value, np.float32)[()]
        if isinstance(value, jax.core.Tracer):
            raise UsageError(f"{self.name} fixes a shape or a branch, so it cannot be traced")
        if self.kind is int:
            return (self.range or FINITE).integer(self.name, value)
        if self.kind == tuple[int, ...]:
            values = value if isinstance(value, list | tuple) or np.ndim(value) else [value]
            return tuple((self.range or COUNT).integer(f"each of {self.name}", x) for x in values)
        if self.kind == tuple[str, ...]:
            return (value,) if isinstance(value, str) else tuple(value)
        if self.kind is bool:
            if value not in (True, False):
                raise UsageError(f"{self.name} must be True or False, got {value!r}")
            return bool(value)
        if self.choices and value not in self.choices:
            raise unknown_name(self.name, value, map(str, self.choices))
        return value


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Settings:
    """Subclasses become frozen dataclasses and pytrees.

    Fields annotated `float` or `float | None` are float32 leaves, free to be traced, batched and
    differentiated. All others are static. A field that is only given a new default keeps its help
    and range.
    """

    schema: ClassVar[dict[str, Setting]] = {}

    def __init_subclass__(cls) -> None:
        inherited = ChainMap(*(getattr(base, "schema", {}) for base in cls.__bases__))
        hints, cls.schema = typing.get_type_hints(cls), {}
        # A dataclass would take every default from its first base, even one that only inherits it.
        # Declared again, each comes from the nearest class that sets it.
        again = {name: hints[name] for name in inherited if hasattr(cls, name)}
        cls.__annotations__ = again | inspect.get_annotations(cls)
        dataclasses.dataclass(frozen=True, kw_only=True, repr=False)(cls)
        for field in dataclasses.fields(cls):  # type: ignore[arg-type]
            known = inherited.get(field.name, Setting(field.name, None))
            optional = hints[field.name] == float | None
            cls.schema[field.name] = dataclasses.replace(
                known,
                kind=float if optional else hints[field.name],
                optional=optional,
                **field.metadata,
            )
        _register_pytree(cls)

    def __new__(cls, **settings: Any) -> Self:
        for name in settings.keys() - cls.schema.keys():
            raise unknown_name(f"{cls.__name__} setting", name, cls.schema)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, declared in self.schema.items():
            object.__setattr__(self, name, declared.clean(getattr(self, name)))
        self.validate()

    def validate(self) -> None:
        """Raise `UsageError` if settings that are each in range do not fit together."""

    def replace(self, **changes: Any) -> Self:
        """A copy with `changes`, checked as in the constructor."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def settings(self) -> dict[str, Any]:
        """Every setting by name, with numbers as they were typed: 0.99, not 0.9900000095."""
        return {name: as_typed(getattr(self, name)) for name in self.schema}

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value!r}" for name, value in self.settings().items())
        return f"{type(self).__name__}({listed})"


def _register_pytree(cls: type[Settings]) -> None:
    numbers = [name for name, declared in cls.schema.items() if declared.kind is float]
    static = [name for name in cls.schema if name not in numbers]

    def flatten(self: Settings) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
        leaves = [(jax.tree_util.GetAttrKey(name), getattr(self, name)) for name in numbers]
        return leaves, tuple(getattr(self, name) for name in static)

    def unflatten(static_values: Iterable[Any], leaves: Iterable[Any]) -> Settings:
        # JAX rebuilds pytrees around gradients and placeholders, which must not be validated.
        self = object.__new__(cls)
        vars(self).update(zip(static + numbers, [*static_values, *leaves], strict=True))
        return self

    jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)
