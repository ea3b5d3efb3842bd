"""What a run folder adds to a one-minute run: the log, ten evaluations and the checkpoints.

The same job varies by more than the 3% that is allowed, so this adds up the time that a run spends
outside its training steps, with a folder and without.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time

from resumable import write_table

ROUNDS = 2
RUNS = {"ppo": ("CartPole-v1", 8, 5_500_000), "dqn": ("CartPole-v1", 8, 2_500_000)}


def time_one(name, steps, with_folder):
    import jaxrl

    jaxrl.setup(cache=False)
    env, seeds, _ = RUNS[name]
    agent, env = jaxrl.AGENTS[name](), jaxrl.make_env(env)
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        run = jaxrl.train(agent, env, steps=steps, seeds=seeds, out=folder if with_folder else None)
        whole = time.perf_counter() - began
    print(json.dumps([whole, whole - run.train_seconds - run.compile_seconds]))


def measure(*arguments):
    command = [sys.executable, __file__, json.dumps(arguments)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def main():
    rows = [["Run", "Whole, s", "Outside training, s", "Without a folder, s", "Cost"]]
    for name, (_, seeds, steps) in RUNS.items():
        whole, outside = zip(*(measure(name, steps, True) for _ in range(ROUNDS)), strict=True)
        # Without a folder, that time is the final evaluation's, whatever the budget.
        bare = min(measure(name, steps // 20, False)[1] for _ in range(ROUNDS))
        costs = [(added - bare) / total for added, total in zip(outside, whole, strict=True)]
        rows.append(
            [
                f"`{name}`, {seeds} × {steps:,} steps",
                f"{statistics.median(whole):.0f}",
                f"{statistics.median(outside):.2f}",
                f"{bare:.2f}",
                f"{statistics.median(costs):.1%} ({min(costs):.1%}–{max(costs):.1%})",
            ]
        )
    write_table("folder", rows, "performance")


if __name__ == "__main__":
    time_one(*json.loads(sys.argv[1])) if sys.argv[1:] else main()
