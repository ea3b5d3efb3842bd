"""What an agent must do to work under jit, vmap and scan. Each check yields what fails."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxrl import core
from jaxrl.core import Agent, TrainState
from jaxrl.envs import Env

_ROLLOUTS = 3
PYTHON_ON_TRACERS = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)


def contract_failures(agent: Agent, env: Env) -> list[str]:
    """What fails, in words. Nothing is run unless all that tracing can show is right."""
    try:
        state = jax.eval_shape(lambda: _start(agent, env, 0))
        after, metrics = jax.eval_shape(core.step, agent, env, state)
    except PYTHON_ON_TRACERS as error:
        return [
            "uses a traced number in Python, as in `if` or `float()`, so it cannot be jitted "
            f"or swept: {str(error).splitlines()[0]}"
        ]
    failures = [
        *_keeps_its_state(state, after),
        *_reports_scalars(metrics),
        *_is_pure(agent, env, state),
        *_uses_each_key_once(agent, env, state),
    ]
    return failures or list(_runs_in_a_batch(agent, env))


def _start(agent: Agent, env: Env, seed: Any) -> TrainState:
    return core.init(agent, env, jax.random.key(seed), steps=1_000_000)


def _keeps_its_state(before: TrainState, after: TrainState) -> Iterator[str]:
    if change := first_change(before, after):
        yield (
            "changes the structure of its state, which breaks scan and compiles again: "
            f"state{change}"
        )


def first_change(before: Any, after: Any) -> str | None:
    """Where two trees of shapes first differ, in words."""

    def types(tree: Any) -> dict[str, str]:
        return {
            jax.tree_util.keystr(path): f"{'weak ' * leaf.weak_type}{leaf.dtype}{list(leaf.shape)}"
            for path, leaf in jax.tree.leaves_with_path(tree)
        }

    old, new = types(before), types(after)
    for path in old | new:
        if old.get(path) != new.get(path):
            return f"{path} goes from {old.get(path, 'nothing')} to {new.get(path, 'nothing')}"
    return None


def program_text(function: Callable[..., Any], *inputs: Any) -> str:
    """What `function` traces to, with its constants."""
    jaxpr = jax.make_jaxpr(function)(*inputs)
    numbers = [np.asarray(x).tobytes() for x in jaxpr.consts if isinstance(x.dtype, np.dtype)]
    return re.sub(r"0x[0-9a-f]+", "", str(jaxpr)) + str(numbers)


def _reports_scalars(metrics: dict[str, Any]) -> Iterator[str]:
    for name, metric in metrics.items():
        if metric.shape:
            yield f"reports a metric that is no scalar: {name!r} has shape {list(metric.shape)}"


def _is_pure(agent: Agent, env: Env, state: TrainState) -> Iterator[str]:
    """A pure function traces to the same program every time."""
    assert state.episodes is not None
    trajectory = jax.eval_shape(core.rollout, agent, env, state)[1]
    calls = {
        "init": (state.spaces, state.key),
        "act": (state, state.episodes.carry, state.episodes.obs, state.key),
        "update": (state, trajectory, state.key),
    }

    def program(method: str) -> str:
        return program_text(
            lambda agent, inputs: getattr(agent, method)(*inputs), agent, calls[method]
        )

    for method in calls:
        if (first := program(method)) != program(method):
            yield (
                f"is not pure: `{method}` depends on something outside its arguments, such as a "
                "Python counter or numpy's random numbers, which jit would freeze"
            )
        if re.search(r"\b\w+_callback\[|\bdebug_print\[", first):
            yield f"calls back to the host in `{method}`, which stalls a compiled loop"


def _uses_each_key_once(agent: Agent, env: Env, state: TrainState) -> Iterator[str]:
    def first_step(agent: Agent, key: jax.Array) -> Any:
        return core.step(agent, env, core.init(agent, env, key, steps=1_000_000))

    try:
        with jax.debug_key_reuse(True):
            jax.jit(first_step).trace(agent, state.key)
    except jax.errors.KeyReuseError:
        yield "uses a random key twice, so draws that should be independent are not; split it"


def _runs_in_a_batch(agent: Agent, env: Env) -> Iterator[str]:
    def run(agent: Agent, seed: Any) -> tuple[Any, Any, Any]:
        first = _start(agent, env, seed)
        last, _ = jax.lax.scan(lambda now, _: core.step(agent, env, now), first, length=_ROLLOUTS)
        return first.params, last.params, last.fault

    agents = jax.tree.map(lambda number: np.stack([number, number]), agent)
    first, last, _ = jax.device_get(jax.jit(jax.vmap(run))(agents, np.arange(2)))
    _, alone, fault = jax.device_get(jax.jit(run)(agent, 1))
    if fault:
        yield f"fails on a small random environment: {fault}"
        return
    varied = [leaf for leaf in jax.tree.leaves(first) if len(np.unique(leaf[0])) > 1]
    if varied and all(np.array_equal(*leaf) for leaf in varied):
        yield "ignores the key in `init`, so every seed starts from the same network"
    for batch, lone in zip(jax.tree.leaves(last), jax.tree.leaves(alone), strict=True):
        if not np.allclose(batch[1], lone, atol=0.01, rtol=0.01):
            yield "learns something else under vmap than alone"
            return
