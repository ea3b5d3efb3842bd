"""Driving a loop to its end, with checkpoints on the way and whenever it stops early."""

import math
import time
from collections.abc import Callable
from typing import Any

from jaxrl.experiments import cluster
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

    def asked_to_stop() -> bool:
        try:
            with cluster.together():
                stopped = callback is not None and as_typed(callback()) is True
        except BaseException as error:
            if not cluster.is_loss(error):
                checkpoint()
            raise
        if folder is not None and (signals := max(cluster.from_all(folder.signals[:1]))):
            checkpoint()
            note = f"stopped and saved at step {progress.stop:,}; {folder.how_to_resume}"
            raise stop_for(signals[0], note)
        return any(cluster.from_all(stopped))

    with cluster.watching_for_loss(folder.how_to_resume if folder else None):
        every_row = any(cluster.from_all(callback is not None and schedule.log_every is not None))
        while not progress.finished:
            due_step = loop.next_stop(schedule.checkpoint_every)
            loop.advance(stop_at_row=every_row)
            with cluster.together():
                look()
            if progress.stop == due_step or any(cluster.from_all(time.monotonic() >= due_time)):
                checkpoint()
            if asked_to_stop():
                checkpoint()
                return True
    return False
