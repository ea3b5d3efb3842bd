"""jaxrl against itself: the cost of `train`'s host loop, of a long budget and of a large buffer."""

import argparse
import sys
from dataclasses import replace

from harness import Results, measure, median, print_header, print_row, ratio, speed
from workloads import Job

ROWS = {
    "PPO, 1 seed": Job("ppo", 1, 1_024_000),
    "PPO, 16 seeds": Job("ppo", 16, 204_800),
    "DQN, 1 seed": Job("dqn", 1, 600_000),
    "DQN, 8 seeds": Job("dqn", 8, 200_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds

    def timed(*jobs: Job) -> list[Results]:
        return measure([(sys.executable, "jaxrl", job) for job in jobs], rounds)

    print_header(
        "Steps a second", "`train`", "Bare scan", "Ratio", "Ratio, first calls", "Stripped", "Plain"
    )
    for name, job in ROWS.items():
        train, scan, stripped, plain = timed(
            job,
            replace(job, interface="scan"),
            replace(job, interface="stripped"),
            replace(job, interface="plain", cores="all"),
        )
        ratios = ratio(train, scan), ratio(train, scan, "first_steps_per_second")
        print_row(name, speed(train), speed(scan), *ratios, speed(stripped), speed(plain))

    print_header("Peak memory, MB", "Budget", "10 × budget", "Ratio")
    for name in "PPO, 16 seeds", "DQN, 8 seeds":
        job = replace(ROWS[name], steps=25_600)
        short, long = timed(job, replace(job, steps=10 * job.steps))
        peaks = [f"{median(results, 'peak_mb'):,.0f}" for results in (short, long)]
        print_row(name, *peaks, ratio(long, short, "peak_mb"))

    print_header("Steps a second", "Buffer 10k", "Buffer 1M", "Ratio")
    for name, seeds in ("DQN, 1 seed", 1), ("DQN, 4 seeds", 4):
        job = Job("dqn", seeds, 1_100_000)  # Enough to fill the large buffer and wrap.
        small, large = timed(replace(job, buffer_size=10_000), replace(job, buffer_size=1_000_000))
        print_row(name, speed(small), speed(large), ratio(large, small))


if __name__ == "__main__":
    main()
