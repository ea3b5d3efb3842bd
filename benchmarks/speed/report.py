"""The tables and the chart of docs/performance.md, from the results that `bench.py` gathers."""

from statistics import median

import numpy as np
from resumable import ROOT, write_table
from speed import rows
from speed.harness import speed
from speed.profiles import KINDS
from targets import TARGETS

from jaxrl.experiments.analysis.statistics import iqm


def rate(steps_per_second):
    thousands = steps_per_second / 1000
    return f"{thousands:,.{2 if thousands < 1 else 1 if thousands < 100 else 0}f}k"


def spread(tops, bottoms):
    """The ratio of the medians, and the lowest and highest ratio within a round."""
    each = [top / bottom for top, bottom in zip(tops, bottoms, strict=True)]
    return median(tops) / median(bottoms), min(each), max(each)


def ratio(tops, bottoms):
    middle, low, high = spread(tops, bottoms)
    return "{:.{d}f} ({:.{d}f}–{:.{d}f})".format(middle, low, high, d=2 if middle < 10 else 1)


def speed_ratio(top, bottom):
    return ratio(top["steps_per_second"], bottom["steps_per_second"])


def against_fastest(row):
    return row["ours"], max(row["peers"], key=speed)


def share(results, side, flops_per_step):
    return f"{speed(side) * flops_per_step / results['machine']['flops_per_second']:.0%}"


def same_work(results):
    header = ["Work", "jaxrl", "Fastest peer", "Ratio", "With `cores=1`", "Of the limit"]
    table = [[*header, "Compile, s", "Peak, MB"]]
    for name, row in results["same work"].items():
        both = ours, peer = against_fastest(row)
        way = peer["way"].removeprefix("sb3").removeprefix("sbx").removeprefix(", ")
        table.append(
            [
                name,
                rate(speed(ours)),
                " ".join(filter(None, [rate(speed(peer)), peer["name"], way and f"({way})"])),
                speed_ratio(ours, peer),
                f"{speed(row['one core']) / speed(peer):.2f}" if row["one core"] else "",
                ", ".join(share(results, side, row["flops_per_step"]) for side in both),
                ", ".join(f"{side['compile_seconds']:.1f}" for side in both),
                ", ".join(f"{side['peak_mb']:.0f}" for side in both),
            ]
        )
    return table


def profiles(results):
    """Of the rows that are short of the goal."""
    table = [["Work", *KINDS]]
    for name, row in results["same work"].items():
        ours, peer = against_fastest(row)
        if ours.get("profile") and speed(ours) < 2 * speed(peer):
            table.append([name, *(f"{ours['profile'][kind]:.0%}" for kind in KINDS)])
    return table


def convolutions(results):
    return [["Breakout-MinAtar", "Slices", "`lax.conv`", "Ratio"]] + [
        [name, rate(speed(slices)), rate(speed(lax)), speed_ratio(slices, lax)]
        for name, (slices, lax) in results["convolutions"].items()
    ]


def time_to_result(results):
    header = ["Task", "Seeds", "Cold, s", "Warm, s", "Peer, s", "Peer / cold", "Peer / warm"]
    table = [[*header, "Peer warm, s", "Return", "Peer's"]]
    for name, row in results["time to result"].items():
        (agent, env, seeds), over = name.split(), "> " * row["stopped"]
        target = TARGETS[agent, env].score

        def score(returns, target=target):
            if not returns:
                return "–"
            return f"{iqm(np.array(returns)):.0f}" + " (miss)" * bool(
                iqm(np.array(returns)) < target
            )

        peer_warm = "> " * row.get("peer_warm_stopped", 0) + f"{row.get('peer_warm', 0):.1f}"
        table.append(
            [
                f"{agent.upper()}, {env.removesuffix('-v1')}",
                seeds,
                *(f"{median(row[state]):.1f}" for state in ("cold", "warm")),
                f"{over}{median(row['peer']):.1f}",
                *(over + ratio(row["peer"], row[state]) for state in ("cold", "warm")),
                peer_warm if "peer_warm" in row else "–",
                score(row["returns"]),
                score(row["peer_returns"]),
            ]
        )
    return table


def help_time(results):
    return [["Command", "Seconds"], ["`jaxrl --help`", f"{median(results['help']['seconds']):.2f}"]]


def own_limit(results):
    return [["Agent", "Steps a second", "Of the limit", "Compile, s", "Peak, MB"]] + [
        [
            f"`{name}`",
            rate(speed(row)),
            share(results, row, row["flops_per_step"]),
            f"{row['compile_seconds']:.1f}",
            f"{row['peak_mb']:.0f}",
        ]
        for name, row in results["own limit"].items()
    ]


def interfaces(results):
    return [["Work", "`train`", "Command line", "Own scan", "Plain scan"]] + [
        [name, rate(speed(train)), *(speed_ratio(other, train) for other in others)]
        for name, (train, *others) in results["interfaces"].items()
    ]


def changes(results):
    table = [["Work", "With", "Time of a step", "At most", "Peak, MB"]]
    for name, (base, *others) in results["changes"].items():
        for (change, (most, _)), other in zip(rows.CHANGES[name][1].items(), others, strict=True):
            memory = f"{base['peak_mb']:.0f} to {other['peak_mb']:.0f}"
            table.append([name, change, speed_ratio(base, other), str(most or ""), memory])
    return table


def budgets(results):
    header = ["Preset, 8 seeds", "Training, s", "Evaluation", "10 × the steps, s", "Peak, MB"]
    return [header] + [
        [
            name,
            f"{short['train_seconds']:.2f}",
            f"{short['other_seconds'] / short['train_seconds']:.0%}",
            f"{long['train_seconds']:.2f}",
            f"{short['peak_mb']:.0f} to {long['peak_mb']:.0f}",
        ]
        for name, (short, long) in results["budgets"].items()
    ]


def machine(results):
    found = results["machine"]
    versions = {
        side["name"]: ", ".join(map(" ".join, side["versions"].items()))
        for row in results["same work"].values()
        for side in (row["ours"], *row["peers"])
    }
    limit = f"{found['flops_per_second'] / 1e9:,.0f} GFLOP/s in float32 matrix products"
    return [
        ["", "Measured with"],
        ["Machine", f"{found['processor']}; {found['devices']}; {limit}"],
        *([name, listed] for name, listed in versions.items()),
    ]


TABLES = {
    "machine": machine,
    "same work": same_work,
    "profiles": profiles,
    "convolutions": convolutions,
    "time to result": time_to_result,
    "help": help_time,
    "own limit": own_limit,
    "interfaces": interfaces,
    "changes": changes,
    "budgets": budgets,
}


def chart(results):
    from matplotlib.figure import Figure

    spreads = {
        name: spread(*(side["steps_per_second"] for side in against_fastest(row)))
        for name, row in results["same work"].items()
    }
    figure = Figure(figsize=(8, 1 + 0.26 * len(spreads)), layout="constrained")
    axes = figure.subplots()
    for position, (middle, low, high) in enumerate(spreads.values()):
        axes.barh(
            position, middle - 1, left=1, color="tab:blue" if middle >= 2 else "lightsteelblue"
        )
        axes.plot([low, high], [position] * 2, color="black", linewidth=1)
        axes.annotate(
            f"{middle:.1f}×",
            (max(high, 1), position),
            (4, 0),
            textcoords="offset points",
            va="center",
        )
    axes.axvline(2, color="gray", linestyle=":")
    axes.set_xscale("log")
    axes.set_xticks(ticks := [1, 2, 5, 10, 20, 50], [f"{tick}×" for tick in ticks])
    axes.set_yticks(range(len(spreads)), spreads)
    axes.set_ylim(len(spreads) - 0.4, -0.6)
    axes.set_xlabel("jaxrl's steps a second over the fastest peer's, on the same work")
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs" / "figures" / "speed.png", dpi=110)


def write(results):
    for name, table in TABLES.items():
        write_table(name, table(results), "performance")
    chart(results)
