"""`export`."""

import os
from typing import Any

import jax

from jaxrl.core import Policy
from jaxrl.errors import UsageError
from jaxrl.experiments.storage.files import output_file, write_whole

VERSION = 1


def export(
    policy: Policy, path: str | os.PathLike[str], *, batch: bool = False, sample: bool = False
) -> None:
    """Write `policy`, with its weights, normaliser and action bounds, for CPU, GPU and TPU.

    `jax.export.deserialize(bytes).call(obs)` then gives the greedy action, without jaxrl. With
    `batch` it takes any number of observations, `[B, ...]`. With `sample` it takes a
    `jax.random.PRNGKey` after them. A recurrent policy takes `carry, obs` and gives
    `action, carry`; its carry starts as zeros.
    """
    if not isinstance(policy, Policy):
        raise UsageError(f"expected a policy, such as run.policy(0), got {policy!r}")
    inputs = [policy.state.spaces.observation.spec]
    for key in policy.agent.unseen:
        del inputs[0][key]
    if policy.agent.recurrent:
        inputs.insert(0, jax.eval_shape(policy.initial_carry))
    one = policy.step if policy.agent.recurrent else policy.act

    def act(*arguments: Any) -> Any:
        if not batch:
            return one(*arguments)
        if sample:
            keys = jax.random.split(arguments[-1], jax.tree.leaves(arguments)[0].shape[0])
            arguments = (*arguments[:-1], keys)
        return jax.vmap(one)(*arguments)

    act.__name__ = f"jaxrl_policy_v{VERSION}"
    if batch:
        size = jax.export.symbolic_shape("batch")
        inputs = jax.tree.map(lambda x: jax.ShapeDtypeStruct((*size, *x.shape), x.dtype), inputs)
    keys = [jax.eval_shape(jax.random.PRNGKey, 0)] * sample
    exported = jax.export.export(jax.jit(act), platforms=("cpu", "cuda", "tpu"))(*inputs, *keys)
    with output_file(path) as file:
        write_whole(file, bytes(exported.serialize()))
