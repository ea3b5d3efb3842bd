"""Scores the presets for MinAtar, MuJoCo and the like, and writes their table and curves in docs/.

    python benchmarks/long_returns.py [PATTERN ...]     # such as 'ppo *MinAtar'

Each seed is a run folder under build/, on one core, so an interrupted call goes on from its last
checkpoints. Several calls at once share out the work, and the last to finish writes the docs.
"""

import fnmatch
import hashlib
import sys

import numpy as np
from resumable import ROOT, write_table
from targets import LONG_TARGETS

import jaxrl
from jaxrl.experiments.presets import preset_settings
from jaxrl.experiments.resuming import load_results

SEEDS = (0, 1, 2)
FIGURES = {"minatar": "*-MinAtar", "control": "*/*"}


def folder(name, env, seed):
    digest = hashlib.sha256(repr(sorted(preset_settings(name, env).items())).encode()).hexdigest()
    return ROOT / "build" / "runs" / f"{name} {env.replace('/', ' ')} {digest[:8]}" / str(seed)


def finish(name, env_name, seed):
    out = folder(name, env_name, seed)
    if finished(out):
        return
    try:
        if (out / "run.toml").exists():
            run = jaxrl.resume(out)
        else:
            (agent, steps), env = jaxrl.preset(name, env_name), jaxrl.make_env(env_name)
            episodes = 170 if isinstance(env, jaxrl.envs.HostEnv) else 500
            options = {"eval_episodes": episodes, "eval_every": 0, "out": out}
            run = jaxrl.train(agent, env, steps=steps, seeds=[seed], **options)
        print(run, flush=True)
    except jaxrl.UsageError as error:
        if "is in use" not in str(error):
            raise


def finished(out):
    return (
        any(out.glob("checkpoints/*")) and '"finished": true' in (out / "summary.json").read_text()
    )


def row(name, env, runs):
    target, returns = LONG_TARGETS[name, env], np.concatenate([run.returns for run in runs])
    met = returns.mean() >= target.score
    return [
        f"`{name}`",
        env,
        f"{returns.mean():,.{1 if abs(returns.mean()) < 1000 else 0}f}",
        ", ".join(
            f"{score:,.{1 if abs(score) < 1000 else 0}f}".replace(",", "") for score in returns
        ),
        f"{target.score:,}" if met else f"**{target.score:,}: miss**",
        f"{runs[0].steps:,}",
        f"{runs[0].steps / target.budget:.0%}",
    ]


def report():
    folders = {cell: [folder(*cell, seed) for seed in SEEDS] for cell in LONG_TARGETS}
    if missing := [cell for cell, some in folders.items() if not all(map(finished, some))]:
        print("not finished:", *map(" ".join, missing), sep="\n  ")
        return
    runs = {cell: [load_results(one)[0] for one in some] for cell, some in folders.items()}
    header = ["Agent", "Task", "Return", "By seed", "Target", "Steps", "Of budget"]
    write_table("long returns", [header, *(row(*cell, some) for cell, some in runs.items())])
    for figure, pattern in FIGURES.items():
        chosen = [some for (_, env), some in runs.items() if fnmatch.fnmatch(env, pattern)]
        jaxrl.plot(chosen, smooth=5, out=ROOT / "docs" / "figures" / f"{figure}.png")


if __name__ == "__main__":
    jaxrl.setup(cores=1)
    for pattern in sys.argv[1:] or ["*"]:
        for cell in LONG_TARGETS:
            for seed in SEEDS if fnmatch.fnmatch(" ".join(cell), pattern) else ():
                finish(*cell, seed)
    report()
