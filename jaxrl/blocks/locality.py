"""Tuning for a CPU: keeping a seed's work in the cache when many seeds are batched."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
from jax.custom_derivatives import SymbolicZero

Tree = TypeVar("Tree")

# In weights × samples: what is too small to be worth the tracing, what one turn may hold, and the
# largest batch for which turns cost more in copying than they save.
_NEGLIGIBLE = 2**15
_ONE_TURN = 2**22
_ALL_AT_ONCE = 2**24


def on_cpu() -> bool:
    """Whether to trace the forms that are tuned for a CPU, in place of the plain ones."""
    return jax.default_backend() == "cpu"


def in_turns(function: Callable[[], Tree], *, params: Any, samples: int) -> Tree:
    """`function()`, which puts so many `samples` at a time through networks with these `params`.

    Under `vmap` on a CPU, a few members of the batch run all of it before the next few start.
    All side by side, they would push each other's weights and activations out of the cache.
    """
    work = samples * sum(leaf.size for leaf in jax.tree.leaves(params))
    if work < _NEGLIGIBLE or not on_cpu():
        return function()
    # Tracing turns all that the function closes over into arguments, as the rules below need.
    traced, shapes = jax.make_jaxpr(jax.jit(function), return_shape=True)()

    def run(*inputs: Any) -> Any:
        return jax.core.eval_jaxpr(traced.jaxpr, inputs)

    # A reduction over the batch is an effect, and needs all members at once.
    outputs = (run if traced.effects else _batched_in_turns(run, work))(*traced.consts)
    return jax.tree.unflatten(jax.tree.structure(shapes), outputs)


def _batched_in_turns(run: Callable[..., list[Any]], work: int) -> Callable[..., list[Any]]:
    def around(inputs: Sequence[Any]) -> Callable[[dict[int, Any]], Any]:
        """`run` as a function of some of its `inputs`, by position."""
        return lambda some: run(*(some.get(*entry) for entry in enumerate(inputs)))

    def batch(size: int, batched: Sequence[bool], *inputs: Any) -> tuple[Any, Any]:
        mapped = {i: leaf for i, leaf in enumerate(inputs) if batched[i]}
        sharded = any(jax.typeof(leaf).sharding.spec[0] for leaf in mapped.values())
        if size * work <= _ALL_AT_ONCE or sharded:
            outputs = jax.vmap(around(inputs))(mapped)
        else:  # A remainder would compile everything twice.
            even = [count for count in range(2, _ONE_TURN // work + 1) if size % count == 0]
            outputs = jax.lax.map(around(inputs), mapped, batch_size=max(even, default=None))
        return outputs, [True] * len(outputs)

    def derivative(inputs: Sequence[Any], tangents: Sequence[Any]) -> Any:
        """That of the plain function, since `custom_vmap` has no reverse mode."""
        moving = {i: dot for i, dot in enumerate(tangents) if not isinstance(dot, SymbolicZero)}
        return jax.jvp(around(inputs), ({i: inputs[i] for i in moving},), (moving,))

    batchable = jax.custom_batching.custom_vmap(run)
    batchable.def_vmap(batch)
    differentiable = jax.custom_jvp(batchable)
    differentiable.defjvp(derivative, symbolic_zeros=True)
    return differentiable
