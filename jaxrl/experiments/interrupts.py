"""Ctrl-C and SIGTERM, held back until the run is saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

_STOPS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def held_signals() -> Iterator[list[int]]:
    """A list that takes the first signal. A second one acts at once, as it would without this."""
    received: list[int] = []
    before: dict[int, Any] = {}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def hold(number: int, frame: Any) -> None:
        received.append(number)
        restore()

    if threading.current_thread() is threading.main_thread():
        before.update({number: signal.signal(number, hold) for number in _STOPS})
    try:
        yield received
    finally:
        restore()


def stop_for(number: int, note: str) -> BaseException:
    """What ends the program as the signal `number` would have."""
    stop = KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)
    stop.add_note(note)
    return stop
