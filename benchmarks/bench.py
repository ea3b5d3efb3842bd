"""Times jaxrl and its peers in turn, and writes the JSON, the tables and the chart in docs/.

Each finished row is kept under build/, so an interrupted call goes on. Run nothing beside it.
"""

import argparse
import json
import os
from pathlib import Path

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The sides need the accelerator.

from resumable import ROOT, remembered
from speed import limits, report, rows, shipped, time_to_result
from speed.harness import Side, measure, ours
from speed.time_to_result import from_module


def jobs(pythons, rounds, on_cpu):
    """Each section's rows, as functions that measure them."""

    def rejax_ways(seeds):
        return ["vmap"] if not on_cpu else ["one thread" if seeds == 1 else "pmap", "vmap"]

    def same_work(work, peers):
        close = on_cpu and peers[0].name == "Rejax"
        alone = [ours(work, "one core")] if close and work.seeds == 1 else []
        found = measure([ours(work), *peers, *alone], rounds + 2, profiled=int(close))
        return {
            "ours": found[0],
            "peers": found[1 : 1 + len(peers)],
            "one core": found[-1] if alone else None,
            "flops_per_step": limits.flops_per_step(work),
        }

    def against_rejax(work):
        ways = [work.but(way=way) for way in rejax_ways(work.seeds)]
        return same_work(work, [Side("Rejax", pythons.rejax, "rejax", way) for way in ways])

    def against_sb3(work):
        libraries = ["sb3", "sbx"] if work.agent in ("ppo", "ddpg") else ["sb3"]
        peers = [
            Side(name.upper(), getattr(pythons, name), "sb3", work.but(way=name + threads))
            for name in libraries
            for threads in ("", ", one thread")
        ]
        return same_work(work, peers)

    def whole_process(agent, env, seeds):
        peers = dict.fromkeys(rejax_ways(seeds), pythons.rejax)
        if seeds == 1:  # These two train one seed at a time.
            peers |= {"sbx": pythons.sbx, "sb3, one thread": pythons.sb3}
        return time_to_result.measure(agent, env, seeds, peers, rounds)

    def ways(work, *names):
        return measure([ours(work, way) for way in names], 2 * rounds + 1)

    def changes(work, changed):  # These differ by less than the machine varies.
        sides = [ours(work), *(ours(other) for _, other in changed.values())]
        return measure(sides, 4 * rounds + 1)

    def budgets(*task):
        return [from_module("budget", json.dumps([*task, 8, factor])) for factor in (1, 10)]

    for name, work in rows.AGAINST_REJAX.items():
        yield "same work", name, against_rejax, [work]
    for name, work in rows.AGAINST_SB3.items():
        yield "same work", name, against_sb3, [work]
    for name, work in rows.CONVOLUTIONS.items():
        yield "convolutions", name, ways, [work, "train", "lax"]
    for agent, env in shipped.REJAX:
        for seeds in 1, 8:
            yield "time to result", f"{agent} {env} {seeds}", whole_process, [agent, env, seeds]
    yield "help", "seconds", time_to_result.help_seconds, [rounds]
    for name in rows.WITHOUT_A_PEER:
        yield "own limit", name, from_module, ["own_limit", name, str(rounds)]
    for name, work in rows.INTERFACES.items():
        yield "interfaces", name, ways, [work, "train", "cli", "scan", "plain"]
    for name, (work, changed) in rows.CHANGES.items():
        yield "changes", name, changes, [work, changed]
    for task in ("ppo", "CartPole-v1"), ("dqn", "CartPole-v1"):
        yield "budgets", " ".join(task), budgets, task


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for peer in "rejax", "sb3", "sbx":
        parser.add_argument(peer, type=lambda path: str(Path(path).absolute()), help="its Python")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    results = {"machine": remembered("machine", from_module, "own_limit"), "rounds": options.rounds}
    on_cpu = results["machine"]["platform"] == "cpu"
    for section, name, job, arguments in jobs(options, options.rounds, on_cpu):
        key = f"{section} {name} {arguments} {options.rounds} {results['machine']}"
        results.setdefault(section, {})[name] = remembered(key, job, *arguments)
        print(section, *report.TABLES[section](results)[-1], sep="  ", flush=True)
    (ROOT / "docs" / "performance.json").write_text(json.dumps(results, indent=1) + "\n")
    report.write(results)


if __name__ == "__main__":
    main()
