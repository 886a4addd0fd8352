"""Stopping a flow cleanly: its sources raise StopIteration once a signal has asked for it."""

import signal
from contextlib import suppress
from queue import Empty, SimpleQueue


class _Request:
    """An event that a signal handler may set.

    `threading.Event.set` takes a lock that the interrupted thread may hold, and then never returns.
    `SimpleQueue.put` is reentrant.
    """

    def __init__(self) -> None:
        self._is_set = False
        self._token: SimpleQueue[None] = SimpleQueue()

    def set(self) -> None:
        self._is_set = True
        self._token.put(None)

    def is_set(self) -> bool:
        return self._is_set

    def wait(self, seconds: float | None = None) -> bool:
        with suppress(Empty):
            # Put back, to wake the next thread that waits.
            self._token.put(self._token.get(timeout=seconds))
        return self._is_set


stop_requested = _Request()


def stop_on_signals() -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop_requested.set())
