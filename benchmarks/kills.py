"""Kill runs with SIGKILL at random moments, and check that each resumes to the unbroken result.

python benchmarks/kills.py [KILLS] [AGENT ...]
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

import jaxrl
from jaxrl.experiments.devices import without_keys

COMMON = """
seeds = 3
steps = 16_000
checkpoint_every = 1_500
eval_episodes = 4
hidden = [16]
preset = false
"""
# The buffers wrap, and checkpoints fall inside rows of the log.
RUNS = {
    "ppo": 'env = "CartPole-v1"\nrollout_length = 8',
    "dqn": 'env = "CartPole-v1"\nprioritized = true\nn_step = 3\nbuffer_size = 3000',
    "sac": 'env = "Pendulum-v1"\nbuffer_size = 3000\nbatch_size = 16',
}


def outcome(run):
    """All that must be the same, as bytes."""
    states = [run.state(index) for index in range(len(run.seeds))]
    leaves = jax.tree.leaves((states, run.metrics, run.returns))
    arrays = [np.asarray(without_keys(leaf)).tobytes() for leaf in leaves]
    return arrays, (run.folder / "metrics.csv").read_bytes()


def unsaved(folder):
    """The checkpoints that are being written, or were left half written."""
    found = list(folder.glob("checkpoints/*"))
    last = max((int(path.name) for path in found if path.name.isdigit()), default=0)
    return {path for path in found if int(path.name.partition(".")[0]) > last}


def changed(path):
    return path.stat().st_mtime_ns if path.exists() else None


def kill_once(config, folder, in_a_save, delay):
    """Start or resume the run in `folder`, and kill it. False if it finished first."""
    fresh = not folder.exists()
    command = ["train", "--config", config, "--out", folder] if fresh else ["resume", folder]
    marker = folder / ("run.toml" if fresh else "summary.json")
    before, left_over = changed(marker), unsaved(folder)
    child = subprocess.Popen(
        [sys.executable, "-m", "jaxrl.cli", *command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )

    def wait_for(condition):
        while child.poll() is None and not condition():
            time.sleep(0.002)

    wait_for(lambda: changed(marker) != before)
    if in_a_save:
        wait_for(lambda: changed(folder / "summary.json") and not unsaved(folder) & left_over)
        wait_for(lambda: unsaved(folder))
    time.sleep(delay)
    child.kill()
    errors = child.communicate()[1].decode()
    assert child.returncode <= 0, errors
    return child.returncode < 0


def check(name, kills, scratch, rng):
    """Returns how many kills cut a save short, and how many hit a run that had been resumed."""
    config = scratch / f"{name}.toml"
    config.write_text(f'agent = "{name}"\n{RUNS[name]}{COMMON}')
    expected = outcome(jaxrl.train(**jaxrl.read_settings(config), out=scratch / f"{name}-unbroken"))
    folder, copy = scratch / name, scratch / "copy"
    done = in_saves = resumed = 0
    while done < kills:
        again, in_a_save = folder.exists(), done % 3 == 1
        if killed := kill_once(config, folder, in_a_save, rng.uniform(0, 0.03 if in_a_save else 3)):
            done, resumed = done + 1, resumed + again
            in_saves += bool(unsaved(folder))
            shutil.copytree(folder, copy)
            assert outcome(jaxrl.resume(copy)) == expected, f"{name} differs after kill {done}"
            assert outcome(jaxrl.load(copy)) == expected
            shutil.rmtree(copy)
        if not killed or done % 3 == 0:
            shutil.rmtree(folder)
    return in_saves, resumed


def main(kills="20", *names):
    jaxrl.setup()
    print("| Agent | Kills | In a save | Of a resumed run | Bitwise equal |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in names or RUNS:
            in_saves, resumed = check(name, int(kills), Path(scratch), random.Random(name))
            print(f"| {name} | {kills} | {in_saves} | {resumed} | all |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
