"""The same work on images and on a host simulator: against `lax.conv`, SB3 and SBX."""

import argparse
import dataclasses
import sys

from harness import measure, median, print_header, print_row, ratio, speed
from workloads import Job

# With steps for the slices, and fewer for `lax.conv`, whose speed does not depend on them.
IMAGES = {
    "PPO": (Job("ppo", 1, 163_840, work="breakout"), 20_480),
    "DQN": (Job("dqn", 1, 64_000, work="breakout"), 8_000),
}
HOPPER = {
    "1 environment": Job("ppo", 1, 10_240, work="hopper-1"),
    "8 environments": Job("ppo", 1, 40_960, work="hopper-8"),
}


def best(python: str, library: str, job: Job, ways: list[str]) -> list[tuple[str, str, Job]]:
    return [(python, library, dataclasses.replace(job, cores=way)) for way in ways]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sb3_python")
    parser.add_argument("sbx_python")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    print_header("Breakout-MinAtar", "Slices", "`lax.conv`", "Ratio")
    for name, (job, fewer) in IMAGES.items():
        slow = dataclasses.replace(job, steps=fewer, interface="lax")
        ours, theirs = measure(
            [(sys.executable, "jaxrl", one) for one in (job, slow)], options.rounds
        )
        print_row(name, speed(ours), speed(theirs), ratio(ours, theirs))

    print_header("PPO on Hopper-v5", "jaxrl", "SB3", "Ratio", "SBX", "Ratio")
    for name, job in HOPPER.items():
        ours, *peers = measure(
            [
                (sys.executable, "jaxrl", job),
                *best(options.sb3_python, "sb3", job, ["one", "all"]),
                *best(
                    options.sbx_python,
                    "sb3",
                    dataclasses.replace(job, interface="sbx"),
                    ["one", "all"],
                ),
            ],
            options.rounds,
        )
        cells = [speed(ours)]
        for peer in max(peers[:2], key=median), max(peers[2:], key=median):
            cells += [speed(peer), ratio(ours, peer)]
        print_row(name, *cells)


if __name__ == "__main__":
    main()
