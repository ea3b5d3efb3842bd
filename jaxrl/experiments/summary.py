"""The `summary.json` of an output folder."""

import contextlib
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxrl.errors import UsageError
from jaxrl.experiments.run import Run

VERSION = 1
_PARTIAL = "summary.json.partial"


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Hold an empty or new `folder` for one run, so that a bad one is refused before training."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if held := next(folder.iterdir(), None):
            raise UsageError(f"{folder} already holds {held.name}; give an empty or new folder")
        (folder / _PARTIAL).touch(exist_ok=False)
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from error
    try:
        yield
    finally:
        (folder / _PARTIAL).unlink(missing_ok=True)


def write_summary(run: Run, folder: Path) -> None:
    """Write the summary of `run` into a claimed `folder`, whole or not at all."""
    summary = {
        "version": VERSION,
        "agent": type(run.agent).__name__,
        "env": run.env.name,
        "env_params": run.env.settings(),
        "settings": run.agent.settings(),
        "seeds": run.seeds,
        "steps": run.steps,
        "steps_by_seed": run.steps_by_seed.tolist(),
        "returns": None if run.returns is None else run.returns.tolist(),
        "failures": run.failures,
        "compile_seconds": run.compile_seconds,
        "train_seconds": run.train_seconds,
    }
    (folder / _PARTIAL).write_text(json.dumps(_plain(summary), indent=2) + "\n", encoding="utf-8")
    (folder / _PARTIAL).replace(folder / "summary.json")


def _plain(value: Any) -> Any:
    """`value` in strict JSON: NaN is null, an infinity is text, and so is a custom part."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "__name__", None) or " ".join(repr(value).split())
