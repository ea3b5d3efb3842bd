"""Runs jobs in turn, each in a new process, and prints tables."""

import dataclasses
import json
import statistics
import subprocess
import sys
from pathlib import Path

from workloads import Job

Results = list[dict[str, float]]


def measure(jobs: list[tuple[str, str, Job]], rounds: int) -> list[Results]:
    """The results of each `(python, library, job)`. Taking turns spreads any drift over all."""
    results: list[Results] = [[] for _ in jobs]
    for _ in range(rounds):
        for (python, library, job), found in zip(jobs, results, strict=True):
            script = Path(__file__).with_name(f"time_{library}.py")
            command = [python, script, json.dumps(dataclasses.asdict(job))]
            found.append(json.loads(subprocess.check_output(command)))
            print(library, job, f"{found[-1]['steps_per_second']:,.0f}", file=sys.stderr)
    return results


def median(results: Results, name: str = "steps_per_second") -> float:
    return statistics.median(result[name] for result in results)


def speed(results: Results) -> str:
    thousands = median(results) / 1000
    return f"{thousands:,.{1 if thousands < 10 else 0}f}k"


def ratio(top: Results, bottom: Results, name: str = "steps_per_second") -> str:
    """The ratio of the medians, and the range of the ratios within a round."""
    each = [a[name] / b[name] for a, b in zip(top, bottom, strict=True)]
    return f"{median(top, name) / median(bottom, name):.2f} ({min(each):.2f}–{max(each):.2f})"


def print_header(*columns: str) -> None:
    print()
    print_row(*columns)
    print("|" + "---|" * len(columns))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
