"""The learning checks and the benchmark against Rejax, for a GPU. It also runs without one.

Everything compiles side by side, and then the sides are timed in turn. It prints two tables, and
writes them to build/gpu.json and, on an accelerator, into docs/devices.md.
"""

import argparse
import contextlib
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The sides need the accelerator.

from resumable import ROOT, write_table
from speed import report, rows
from speed.harness import Side, measure, ours, speed
from speed.time_to_result import from_module
from targets import CARTPOLE, PENDULUM

CHECKS = [
    ("ppo", CARTPOLE, "float32"),
    ("ppo", CARTPOLE, "bfloat16"),
    ("pqn", CARTPOLE, "float32"),
    ("dqn", CARTPOLE, "float32"),
    ("sac", PENDULUM, "float32"),
]
ROUNDS = 3


def learning_table(checks):
    return [["Preset", "Precision", "Return", "Target", "Exact values"]] + [
        [
            f"`{agent}` {env}",
            precision,
            f"{found['return']:.0f}",
            f"{found['target']}" + " (**miss**)" * (not found["reached"]),
            found["exact"],
        ]
        for (agent, env, precision), found in zip(CHECKS, checks, strict=True)
    ]


def speed_table(machine, pairs):
    return [[f"On {machine['devices']}", "jaxrl", "Rejax", "Ratio"]] + [
        [name, *(report.rate(speed(side)) for side in pair), report.speed_ratio(*pair)]
        for name, pair in pairs.items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rejax", type=lambda path: str(Path(path).absolute()), help="its Python")
    rejax, began = parser.parse_args().rejax, time.perf_counter()
    machine = from_module("own_limit")
    sides = {
        name: [ours(work), Side("Rejax", rejax, "rejax", work.but(way="vmap"))]
        for name, work in rows.ON_A_GPU.items()
    }
    with contextlib.ExitStack() as stack:
        every_side = [stack.push(side) for pair in sides.values() for side in pair]
        with ThreadPoolExecutor(max(2, len(os.sched_getaffinity(0)) // 2)) as pool:
            checks = pool.map(lambda check: from_module("learning_check", *check), CHECKS)
            list(pool.map(Side.start, every_side))
        pairs = {name: measure(pair, ROUNDS) for name, pair in sides.items()}
    checks, seconds = list(checks), time.perf_counter() - began
    tables = {"gpu learning": learning_table(checks), "gpu speed": speed_table(machine, pairs)}
    for name, table in tables.items():
        print(*(" | ".join(row) for row in table), "", sep="\n")
        if machine["platform"] != "cpu":
            write_table(name, table, "devices")
    print(f"{seconds:.0f} s in all")
    results = {"machine": machine, "checks": checks, "speed": pairs, "seconds": seconds}
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build" / "gpu.json").write_text(json.dumps(results, indent=1) + "\n")
    return not all(found["reached"] and found["exact"] == "pass" for found in checks)


if __name__ == "__main__":
    sys.exit(main())
