"""`metrics.csv` and `summary.json`. They are for others to read; jaxrl never does."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from jaxrl.experiments.ranking import Sweep
from jaxrl.experiments.run import Results, Run
from jaxrl.experiments.storage.folder import VERSION, Folder
from jaxrl.experiments.storage.parts import plain
from jaxrl.text import shown


def live_metrics(run: Run, folder: Folder) -> Callable[[], None]:
    """A function that brings `metrics.csv` up to date. Its first call writes the file anew."""
    written = 0

    def write() -> None:
        nonlocal written
        if written and written == len(run.log):
            return
        table = run.table(written)
        lines = zip(*map(_cells, table.values()), strict=True)
        folder.write("metrics.csv", _csv([] if written else list(table), lines), append=written > 0)
        written = len(run.log)

    return write


def write_summary(run: Run, folder: Folder) -> None:
    """Write `summary.json` for a run."""
    _write_json(folder, run.finished, _summary(run))


def write_ranking(sweep: Sweep[Run], folder: Folder) -> None:
    """Write `summary.json` and `metrics.csv` for a sweep's finished members."""
    members = [{"varied": plain(run.varied), **_summary(run)} for run in sweep.runs]
    _write_json(folder, sweep.finished, {"members": members})
    tables = [run.table() for run in sweep.runs]
    varied = list(folder.settings["vary"])
    # The learning_rate metric is annealed, so it must not take the column of the varied setting.
    names = list(dict.fromkeys(name for table in tables for name in table))
    lines: list[Sequence[Any]] = []
    for rank, (member, table) in enumerate(zip(members, tables, strict=True), 1):
        values = [shown(member["varied"][name]) for name in varied]
        blank = [""] * len(table["step"])
        columns = [_cells(table[name]) if name in table else blank for name in names]
        lines += ([rank, *map(_as_text, values), *line] for line in zip(*columns, strict=True))
    folder.write(
        "metrics.csv", _csv(["rank", *(f"varied.{name}" for name in varied), *names], lines)
    )


def _summary(run: Results) -> dict[str, Any]:
    returns = run.returns
    return {
        "seeds": run.seeds,
        "steps": run.steps,
        "steps_by_seed": run.steps_by_seed.tolist(),
        "returns": None if returns is None else [None if math.isnan(x) else x for x in returns],
        "failures": run.failures,
        "compile_seconds": run.compile_seconds,
        "train_seconds": run.train_seconds,
    }


def _write_json(folder: Folder, finished: bool, body: dict[str, Any]) -> None:
    names = {name: folder.settings[name] for name in ("agent", "env")}
    loose = json.dumps({"version": VERSION, **names, "finished": finished, **body})
    strict = json.loads(loose, parse_constant=lambda name: str(float(name)))
    folder.write("summary.json", json.dumps(strict, indent=2) + "\n")


def _cells(column: np.ndarray) -> list[str]:
    return np.where(np.isnan(column), "", column.astype(str)).tolist()


def _as_text(cell: str) -> str:
    """`cell`, kept from running as a formula in a spreadsheet."""
    try:
        float(cell)
    except ValueError:
        return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
    return cell


def _csv(header: Sequence[str], lines: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([[_as_text(name) for name in header]] if header else [])
    writer.writerows(lines)
    return text.getvalue()
