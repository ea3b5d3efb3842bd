"""`jaxrl eval`, `render` and `export`, on a stored run or the best member of a sweep."""

import sys
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxrl import core, experiments
from jaxrl.cli import flags
from jaxrl.cli.parser import Parser
from jaxrl.cli.report import print_returns
from jaxrl.core.ranges import Range
from jaxrl.envs import Env
from jaxrl.errors import UsageError
from jaxrl.experiments import Run, Sweep
from jaxrl.experiments.programs import evaluation_key
from jaxrl.experiments.schedule import default_episodes
from jaxrl.experiments.storage.parts import remade
from jaxrl.text import assignments


def evaluate(parser: Parser, arguments: Sequence[str]) -> int:
    """`jaxrl eval`."""
    parser.add_number("--episodes", "episodes per seed (default: 100; 10 on the host)")
    run, env, options = _open(parser, arguments, "only this seed (default: all)", plays=True)
    episodes, greedy = default_episodes(options.get("episodes"), env), "sample" not in options
    chosen = [_position(run, options)] if "seed" in options else range(len(run.seeds))
    returns = np.full(len(run.seeds), np.nan)
    for index in filter(run.healthy.__getitem__, chosen):
        key = _key(options, run.seeds[index])
        scores = core.evaluate(run.policy(index), env, key, episodes, greedy=greedy)
        returns[index] = np.mean(np.asarray(scores), dtype=np.float64)
    print_returns(returns[chosen], f"{int(episodes)} {'greedy' if greedy else 'sampled'}")
    return int(np.isnan(returns[chosen]).any())


def render(parser: Parser, arguments: Sequence[str]) -> int:
    """`jaxrl render`."""
    parser.add_argument("--out", metavar="FILE", help="(default: DIR/seed-N.gif)")
    parser.add_number("--max-steps", "where to cut a long episode (default: 1000)")
    parser.add_number("--fps", "frames a second, up to 50 (default: by the episode's length)")
    run, env, options = _open(parser, arguments, "which seed (default: the first)", plays=True)
    index = _position(run, options)
    out = options.get("out", f"{run.folder}/seed-{run.seeds[index]}.gif")
    total = experiments.render(
        run.policy(index),
        env,
        out,
        _key(options, run.seeds[index]),
        greedy="sample" not in options,
        **{name: options[name] for name in options.keys() & {"max_steps", "fps"}},
    )
    print(f"wrote {out}, with a return of {total:.5g}")
    return 0


def export(parser: Parser, arguments: Sequence[str]) -> int:
    """`jaxrl export`."""
    parser.add_argument("--out", metavar="FILE", help="(default: DIR/seed-N.jax)")
    parser.add_argument("--batch", action="store_true", help="take many observations at once")
    run, _, options = _open(parser, arguments, "which seed (default: the first)", plays=False)
    index = _position(run, options)
    out = options.get("out", f"{run.folder}/seed-{run.seeds[index]}.jax")
    experiments.export(run.policy(index), out, batch="batch" in options, sample="sample" in options)
    print(f"wrote {out}; run it with jax.export.deserialize(Path(FILE).read_bytes()).call(...)")
    return 0


def _open(
    parser: Parser, arguments: Sequence[str], seed_help: str, plays: bool
) -> tuple[Run, Env, dict[str, Any]]:
    parser.add_argument("folder", metavar="DIR")
    parser.add_number("--seed", seed_help)
    parser.add_argument("--sample", action="store_true", help="sample actions, as in training")
    if plays:
        parser.add_number("--key", "decides the episodes (default: those of the run's evaluation)")
        flags.add_env_params(parser)
    flags.add_setup(parser)
    options = parser.parse(arguments)
    params = flags.env_params(options)
    flags.apply_setup(options)
    run = experiments.load(options["folder"])
    if isinstance(run, Sweep):
        run = run.best
        print(f"the sweep's best member: {assignments(run.varied)}", file=sys.stderr)
    if not run.finished:
        print(f"unfinished: {run.steps:,} of {run.total_steps:,} steps", file=sys.stderr)
    return run, remade(run.env, params) if params else run.env, options


def _position(run: Run, options: dict[str, Any]) -> int:
    if "seed" not in options:
        return int(run.healthy.argmax())
    if options["seed"] not in run.seeds:
        raise UsageError(f"the run has no seed {options['seed']}; it has {list(run.seeds)}")
    return run.seeds.index(options["seed"])


def _key(options: dict[str, Any], seed: int) -> jax.Array:
    key = evaluation_key(np.uint32(seed))
    if "key" not in options:
        return key
    return jax.random.fold_in(key, np.uint32(Range(0, 2**32 - 1).integer("key", options["key"])))
