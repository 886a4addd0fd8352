"""Keeps Python's cycle collector out of the hot loops."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_garbage_rarely() -> None:
    """Events make many tuples and no cycles, and each collection would walk all that are held."""
    gc.freeze()
    gc.set_threshold(500_000, 50, 100)


@contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """A search makes many objects and no cycles, and each collection would walk them all."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
