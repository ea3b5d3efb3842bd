"""jaxrl's side.

The ways are the interfaces "train", "cli", "scan" and "plain", and `train` on "one core" or with
"lax" for its convolution.
"""

import contextlib
import functools
import io
import json
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import tomli_w
from speed.work import Work, serve

import jaxrl
from jaxrl.networks import convolution


def through_train(work, agent, env, rollouts):
    steps = rollouts * work.steps_per_rollout
    run = jaxrl.train(agent, env, steps=steps, seeds=work.seeds, eval_episodes=0)
    return run.train_seconds, run.steps, int(run.metrics["gradient_steps"][0].sum())


def through_cli(work, agent, env, rollouts):
    from jaxrl import cli

    settings = {"agent": work.agent, "env": work.env, "seeds": work.seeds, "preset": False}
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        config, out = Path(scratch, "settings.toml"), Path(scratch, "run")
        config.write_text(tomli_w.dumps(settings | work.settings))
        flags = {"config": config, "out": out, "steps": rollouts * work.steps_per_rollout}
        cli.main(["train", "--eval-episodes=0", *(f"--{k}={v}" for k, v in flags.items())])
        summary = json.loads((out / "summary.json").read_text())
        gradient_steps = jaxrl.load(out).metrics["gradient_steps"][0].sum()
    return summary["train_seconds"], summary["steps"], int(gradient_steps)


def through_own_loop(work, agent, env):
    """A user's `jit(vmap(scan(step)))`, called until the rollouts are made.

    "scan" follows the manual: `axes`, `compiler_options` and a device a core. "plain" does not.
    """
    length = max(1, 8192 // (work.steps_per_rollout * work.seeds))

    def some_steps(state):
        return jax.lax.scan(lambda state, _: jaxrl.step(agent, env, state), state, length=length)

    def start(seed):
        return jaxrl.init(agent, env, jax.random.key(seed), steps=10**9)

    axes, options, seeds = 0, None, np.arange(work.seeds)
    if work.way == "scan":
        axes, options = jaxrl.axes(agent), jaxrl.compiler_options()
    start = jax.vmap(start, 0, axes)
    some_steps = jax.vmap(some_steps, (axes,), (axes, 0))
    if work.way == "scan" and work.seeds % jax.device_count() == 0:
        split = jax.P("seeds")
        specs = jax.tree.map(lambda _: split, axes).replace(clock=jax.P())
        mesh = jax.sharding.Mesh(jax.devices(), ("seeds",))
        spread = functools.partial(jax.shard_map, mesh=mesh, check_vma=False)
        start = spread(start, in_specs=split, out_specs=specs)
        some_steps = spread(some_steps, in_specs=(specs,), out_specs=(specs, split))
    start = jax.jit(start)
    some_steps = jax.jit(some_steps, donate_argnums=0, compiler_options=options)

    def run(rollouts):
        states, counts, calls = jax.block_until_ready(start(seeds)), [], -(-rollouts // length)
        began = time.perf_counter()
        for _ in range(calls):
            states, metrics = some_steps(states)
            counts.append(metrics["gradient_steps"])
        jax.block_until_ready(states)
        seconds = time.perf_counter() - began
        gradient_steps = sum(int(np.asarray(count)[0].sum()) for count in counts)
        return seconds, int(states.clock.steps.read().min()), gradient_steps

    return run


def prepare(work: Work):
    if work.way != "plain":
        jaxrl.setup(cache=False, cores=1 if work.way == "one core" else None)
    if work.way == "lax":
        convolution.by_slices = convolution.by_lax
    agent, env = jaxrl.AGENTS[work.agent](**work.settings), jaxrl.make_env(work.env)
    if work.way in ("scan", "plain"):
        return through_own_loop(work, agent, env)
    if work.way == "cli":
        from jaxrl.cli import flags

        flags.setup = lambda **_: None  # A process can be set up only once.
    return functools.partial(through_cli if work.way == "cli" else through_train, work, agent, env)


if __name__ == "__main__":
    serve(prepare, "jaxrl", "jax", "gymnax", "gymnasium")
