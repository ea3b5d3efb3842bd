"""Whole processes, from their start to one evaluation of the trained seeds."""

import json
import re
import subprocess
import sys
import tempfile
import time

from speed.harness import LAUNCH

# A peer is stopped at this multiple of our cold time, which is all that the goals ask about.
PATIENCE = 3


def timed(command, limit=None):
    """The seconds and the output, which is None if the process was stopped at the `limit`."""
    began = time.perf_counter()
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=limit, **LAUNCH)
    except subprocess.TimeoutExpired:
        return limit, None
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    return time.perf_counter() - began, done.stdout


def from_module(name, *arguments):
    command = [sys.executable, "-m", f"speed.{name}", *arguments]
    return json.loads(timed(command)[1])


def our_run(agent, env, seeds, cache):
    command = ["env", f"JAX_COMPILATION_CACHE_DIR={cache}", sys.executable, "-m", "jaxrl.cli"]
    seconds, output = timed([*command, "train", agent, env, f"--seeds={seeds}"])
    listed = re.search("by seed: (.*)" if seeds > 1 else r"mean return (\S+)", output)[1]
    return seconds, [float(score) for score in listed.split()]


def measure(agent, env, seeds, peers, rounds):
    """`peers` has the Python of each way. The fastest of the first round goes on to the others."""
    found = {"cold": [], "warm": [], "peer": [], "stopped": False, "first_round": {}}

    def peer_run(way, limit, *cache):
        command = [peers[way], "-m", "speed.shipped", way, agent, env, str(seeds), *cache]
        seconds, output = timed(command, limit)
        return seconds, output and json.loads(output.splitlines()[-1])

    with tempfile.TemporaryDirectory() as caches:
        for index in range(rounds):
            for state in "cold", "warm":
                seconds, found["returns"] = our_run(agent, env, seeds, f"{caches}/{index}")
                found[state].append(seconds)
            seconds, returns = PATIENCE * found["cold"][-1], None
            for way in [found["way"]] if index else peers:
                # Its cache is filled in the last round, so that writing it costs only that one.
                cache = [f"{caches}/peer"] * (index == rounds - 1 and not way.startswith("sb"))
                taken, scores = peer_run(way, seconds, *cache)
                found["first_round"].setdefault(way, taken if scores else None)
                if scores or "way" not in found:
                    found["way"], seconds, returns = way, taken, scores
            found["peer"].append(seconds)
            found["stopped"] |= returns is None
            found["peer_returns"] = returns or found.get("peer_returns")
        if cache:
            seconds, returns = peer_run(found["way"], PATIENCE * found["warm"][-1], *cache)
            found["peer_warm"], found["peer_warm_stopped"] = seconds, returns is None
    return found


def help_seconds(rounds):
    return [timed([sys.executable, "-m", "jaxrl.cli", "--help"])[0] for _ in range(rounds)]
