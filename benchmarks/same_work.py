"""jaxrl against Rejax on the same work. Each side also gets its best use of the cores."""

import argparse
import dataclasses
import sys

from harness import measure, median, print_header, print_row, ratio, speed
from workloads import Job

# The row, and Rejax's steps: fewer where it is slow, since its speed does not depend on them.
ROWS = {
    "PPO, 1 seed": (Job("ppo", 1, 1_024_000), 1_024_000),
    "PPO, 16 seeds": (Job("ppo", 16, 204_800), 204_800),
    "DQN, 1 seed, buffer 100k": (Job("dqn", 1, 600_000), 100_000),
    "DQN, 8 seeds, buffer 100k": (Job("dqn", 8, 200_000), 12_000),
    "DQN, 1 seed, buffer 1k": (Job("dqn", 1, 600_000, buffer_size=1000), 400_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rejax_python", help="the Python of an environment that has Rejax")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    print_header(
        "Steps a second",
        "jaxrl",
        "Rejax",
        "Ratio",
        "jaxrl, best",
        "Rejax, best",
        "Ratio",
        "Compile, s",
    )
    for name, (job, peer_steps) in ROWS.items():
        # The first way is each library's usual one: `setup()` and `train`, or `jit(vmap(train))`.
        ways = (
            (["devices", "one"], ["all", "one"])
            if job.seeds == 1
            else (["devices"], ["all", "devices"])
        )
        jobs = [(sys.executable, "jaxrl", dataclasses.replace(job, cores=way)) for way in ways[0]]
        peer_job = dataclasses.replace(job, steps=peer_steps)
        jobs += [
            (options.rejax_python, "rejax", dataclasses.replace(peer_job, cores=way))
            for way in ways[1]
        ]
        results = measure(jobs, options.rounds)
        ours, theirs = results[: len(ways[0])], results[len(ways[0]) :]
        cells = []
        for mine, peer in (ours[0], theirs[0]), (max(ours, key=median), max(theirs, key=median)):
            cells += [speed(mine), speed(peer), ratio(mine, peer)]
        seconds = [f"{median(side[0], 'compile_seconds'):.1f}" for side in (ours, theirs)]
        print_row(name, *cells, " against ".join(seconds))


if __name__ == "__main__":
    main()
