"""Learning curves and performance profiles, as matplotlib figures."""

import functools
import io
import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxrl.core.ranges import COUNT
from jaxrl.errors import UsageError, unknown_name
from jaxrl.experiments.analysis import statistics
from jaxrl.experiments.analysis.curves import curves
from jaxrl.experiments.analysis.grouping import Ranges, grouped, normalized
from jaxrl.experiments.storage.files import output_file, write_whole

_Y_LABELS = {"episode_return": "training return", "eval_return": "greedy return"}
_DASHES = ("-", "--", ":", "-.")
_PANELS_IN_A_ROW = 3


def plot(
    runs: Any,
    metric: str = "episode_return",
    *,
    out: str | os.PathLike[str] | None = None,
    iqm: bool = False,
    smooth: int = 1,
) -> Any:
    """A figure of `metric` against environment steps: a panel a task, and a line a method.

    Args:
        runs: As for `compare`. They need not have finished, nor have the same steps.
        out: A file to save the figure to, such as curves.png or curves.pdf.
        iqm: Draw the interquartile mean over seeds, not the mean. The band is its 95% interval.
        smooth: Rows of the log to average, centred on each; an even number counts one more.
    """
    from matplotlib.ticker import EngFormatter

    groups, smooth = grouped(runs), COUNT.integer("smooth", smooth)
    every = [run for methods in groups.values() for some in methods.values() for run in some]
    known = [name for run in every for row in run.log[:1] for name in row if name != "step"]
    if metric not in known:
        raise unknown_name("metric", metric, known)
    styles = _styles(method for methods in groups.values() for method in methods)
    figure, panels = _figure(len(groups))
    for panel, (task, methods) in zip(panels, groups.items(), strict=True):
        notes = []
        for method, some in methods.items():
            steps, values = curves(some, metric, smooth)
            if failed := sum(len(run.failures) for run in some):
                notes.append(f"{method}: {failed} failed, left out")
            if values.size:
                band = (
                    statistics.bootstrap(statistics.iqm, [values])
                    if iqm
                    else statistics.mean_interval(values)
                )
                _draw(panel, steps, band, styles[method], marker="o" if len(steps) <= 12 else "")
        panel.set_title(task, parse_math=False, wrap=True)
        panel.set_xlabel("environment steps")
        panel.set_ylabel(_Y_LABELS.get(metric, metric), parse_math=False)
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.set_xlim(left=0)
        panel.text(
            0.99,
            0.02,
            "\n".join(notes),
            transform=panel.transAxes,
            ha="right",
            size="x-small",
            parse_math=False,
        )
    return _finish(
        figure, styles, f"{'interquartile mean' if iqm else 'mean'} over seeds, 95% interval", out
    )


def plot_profiles(
    runs: Any, *, out: str | os.PathLike[str] | None = None, ranges: Ranges | None = None
) -> Any:
    """A figure of the share of each method's seeds, over all tasks, that score above a threshold.

    The arguments are as for `compare` and `plot`.
    """
    groups = grouped(runs)
    scores = normalized(groups, ranges)
    if not scores:
        raise UsageError("a profile needs a method with finished seeds on every task")
    every = np.concatenate([task for tasks in scores.values() for task in tasks.values()])
    thresholds = np.linspace(min(every.min(), 0) - 0.02, max(every.max(), 1) + 0.02, 209)
    styles, (figure, (panel,)) = _styles(scores), _figure(1)
    for method, tasks in scores.items():
        _draw(panel, thresholds, statistics.performance_profile(tasks, thresholds), styles[method])
    panel.set(xlabel="normalised return τ", ylabel="share of seeds above τ", ylim=(-0.03, 1.03))
    panel.set_title(
        f"{len(groups)} tasks" if len(groups) > 1 else next(iter(groups)), parse_math=False
    )
    return _finish(figure, styles, "95% interval", out)


def _styles(methods: Iterable[str]) -> dict[str, dict[str, Any]]:
    return {
        method: {"color": f"C{index % 10}", "linestyle": _DASHES[index // 10 % len(_DASHES)]}
        for index, method in enumerate(dict.fromkeys(methods))
    }


def _figure(panels: int) -> tuple[Any, list[Any]]:
    from matplotlib.figure import Figure

    rows = math.ceil(panels / _PANELS_IN_A_ROW)
    columns = math.ceil(panels / rows)
    figure = Figure(figsize=(1.2 + 4.2 * columns, 3.5 * rows), layout="constrained")
    every = [figure.add_subplot(rows, columns, 1 + index) for index in range(panels)]
    for panel in every:
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, every


def _draw(
    panel: Any, x: np.ndarray, band: statistics.Interval, style: Any, marker: str = ""
) -> None:
    panel.plot(x, band.mean, marker=marker, markersize=3.5, **style)
    panel.fill_between(x, band.low, band.high, color=style["color"], alpha=0.15, linewidth=0)
    if len(x) == 1:
        panel.vlines(x, band.low, band.high, color=style["color"])


def _finish(figure: Any, styles: dict[str, Any], title: str, out: Any) -> Any:
    """Add the legend below the panels, without taking their room, and save."""
    from matplotlib.lines import Line2D

    width, height = figure.get_size_inches()
    columns = max(1, min(len(styles), int(width / (0.7 + 0.08 * max(map(len, styles))))))
    lines = [Line2D([], [], **style) for style in styles.values()]
    legend = figure.legend(
        lines,
        ["?"] * len(lines),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        title=title,
        title_fontsize="small",
    )
    for text, method in zip(legend.get_texts(), styles, strict=True):
        text.set(text=method, parse_math=False)  # A legend would hide a name such as _mine.
    figure.set_size_inches(
        max(width, 0.9 + 0.08 * max(map(len, styles))),
        height + 0.3 + 0.22 * math.ceil(len(lines) / columns),
    )
    if out is not None:
        with output_file(out) as file:
            kinds = figure.canvas.get_supported_filetypes()
            if (kind := file.suffix[1:].lower()) not in kinds:
                raise UsageError(f"{file} must end in a kind of image: {', '.join(sorted(kinds))}")
            write_whole(file, _image(figure, kind, dpi=150))
    # Until pyplot has drawn something, a notebook would show only the figure's name.
    figure._repr_png_ = functools.partial(_image, figure, "png", dpi=100)
    return figure


def _image(figure: Any, kind: str, dpi: int) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=kind, dpi=dpi)
    return image.getvalue()
