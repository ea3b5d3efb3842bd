"""Live copies of a run's metrics in TensorBoard and Weights & Biases."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jaxrl.errors import UsageError, unknown_name
from jaxrl.experiments.run import Run
from jaxrl.experiments.storage.folder import Folder
from jaxrl.extras import require

Write = Callable[[int, dict[str, float]], None]


@contextlib.contextmanager
def _tensorboard(run: Run, folder: Folder) -> Iterator[Write]:
    library, path = require("tensorboardX", "tensorboard"), folder.absolute / "tensorboard"
    # Earlier events may go past its checkpoint or fall short of it, so all are written anew.
    for events in path.glob("events.out.tfevents.*"):
        events.unlink()
    with library.SummaryWriter(str(path), flush_secs=5) as writer:

        def write(step: int, values: dict[str, float]) -> None:
            for name, value in values.items():
                writer.add_scalar(name, value, step)

        yield write


@contextlib.contextmanager
def _wandb(run: Run, folder: Folder) -> Iterator[Write]:
    with require("wandb", "wandb").init(
        id=folder.record["id"],
        name=folder.absolute.name,
        dir=folder.absolute,
        config=run.settings,
        resume="allow",
        reinit="create_new",
    ) as remote:
        first = remote.step  # The server has the earlier ones.
        yield (
            lambda step, values: (
                remote.log(values, step=step, commit=True) if step >= first else None
            )
        )


_LOGGERS = {"tensorboard": _tensorboard, "wandb": _wandb}


def logger_names(loggers: Sequence[str], out: Any) -> list[str] | None:
    """The names in `loggers`, checked; None if there are none."""
    names = list(dict.fromkeys([loggers] if isinstance(loggers, str) else loggers))
    for name in names:
        if name not in _LOGGERS:
            raise unknown_name("logger", name, _LOGGERS)
        if out is None:
            raise UsageError(f"the {name} logger needs a run folder; give out")
    return names or None


@contextlib.contextmanager
def open_logger(name: str, run: Run, folder: Folder) -> Iterator[Callable[[], None]]:
    """A function that sends the rows of `run.log` that it has not sent before."""
    with _LOGGERS[name](run, folder) as write:
        sent = 0

        def send() -> None:
            nonlocal sent
            for row in run.log[sent:]:
                write(row["step"], _over_seeds(row, run.healthy))
            sent = len(run.log)

        yield send


def _over_seeds(row: dict[str, Any], healthy: np.ndarray) -> dict[str, float]:
    """Each metric's mean and, for the returns of several seeds, the lowest and the highest."""
    summary = {}
    for name, values in row.items():
        if name != "step" and len(known := values[healthy & ~np.isnan(values)]):
            summary[name] = float(known.mean())
            if name.endswith("_return") and len(values) > 1:
                summary |= {f"{name}/min": float(known.min()), f"{name}/max": float(known.max())}
    return summary
