"""Prints the arithmetic limit and the machine; or, given an agent, its speed on its defaults."""

import json
import platform
import sys
from pathlib import Path

import jax
from speed import limits
from speed.work import Work, peak_mb

import jaxrl
from jaxrl.experiments.throughput import throughput


def machine():
    devices, name = jax.local_devices(), platform.processor()
    if (info := Path("/proc/cpuinfo")).exists():
        name = info.read_text().partition("model name")[2].split("\n")[0].strip("\t :")
    return {
        "processor": name,
        "platform": devices[0].platform,
        "devices": f"{len(devices)} × {devices[0].device_kind}",
        "device_count": len(devices),
        "python": platform.python_version(),
        "flops_per_second": limits.flops_per_second(),
    }


def on_defaults(name, rounds):
    work = Work(name, "Pendulum-v1" if name == "cacla" else "CartPole-v1", {}, seeds=16)
    agent, env = jaxrl.AGENTS[name](), jaxrl.make_env(work.env)
    found = [throughput(agent, env, seeds=work.seeds, seconds=0.6) for _ in range(int(rounds))]
    return {
        "steps_per_second": [one.steps_per_second for one in found],
        "compile_seconds": found[0].compile_seconds,
        "peak_mb": peak_mb(),
        "flops_per_step": limits.flops_per_step(work),
    }


if __name__ == "__main__":
    jaxrl.setup(cache=False)
    print(json.dumps(on_defaults(*sys.argv[1:]) if sys.argv[1:] else machine()))
