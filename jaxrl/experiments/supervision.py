"""Driving a loop to its end, with checkpoints on the way and whenever it stops early."""

import math
import time
from collections.abc import Callable
from typing import Any

from jaxrl.experiments.interrupts import stop_for
from jaxrl.experiments.loop import Loop
from jaxrl.experiments.schedule import Schedule
from jaxrl.experiments.storage.folder import Folder
from jaxrl.text import as_typed

_SECONDS_BETWEEN_CHECKPOINTS = 60
# A large replay buffer takes long to write, so it is written less often.
_LARGEST_SHARE_OF_TIME = 0.02


def supervise(
    loop: Loop,
    schedule: Schedule,
    folder: Folder | None,
    *,
    save: Callable[[Folder], None],
    look: Callable[[], None] = lambda: None,
    callback: Callable[[], Any] | None,
) -> bool:
    """Advance `loop`. After each chunk: `look`, `save` if it is due, then `callback`.

    Returns whether the callback asked to stop, by returning True.
    """
    progress, saved_stop = loop.progress, loop.progress.stop
    due_time = (
        math.inf if schedule.checkpoint_every else time.monotonic() + _SECONDS_BETWEEN_CHECKPOINTS
    )

    def checkpoint() -> None:
        nonlocal saved_stop, due_time
        if folder is not None and progress.stop > saved_stop:
            began = time.monotonic()
            save(folder)
            wait = (time.monotonic() - began) / _LARGEST_SHARE_OF_TIME
            due_time = max(due_time, began + max(wait, _SECONDS_BETWEEN_CHECKPOINTS))
            saved_stop = progress.stop

    while not progress.finished:
        due_step = loop.next_stop(schedule.checkpoint_every)
        loop.advance(stop_at_row=callback is not None and schedule.log_every is not None)
        look()
        if progress.stop == due_step or time.monotonic() >= due_time:
            checkpoint()
        try:
            stopped = callback is not None and as_typed(callback()) is True
        except BaseException:
            checkpoint()
            raise
        if folder is not None and folder.signals:
            checkpoint()
            note = f"stopped and saved at step {progress.stop:,}; {folder.how_to_resume}"
            raise stop_for(folder.signals[0], note)
        if stopped:
            checkpoint()
            return True
    return False
