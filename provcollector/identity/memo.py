"""Remembers how an object's bytes resolved, until something happens that could change that."""

from collections.abc import Iterable

import msgspec


class Answer(msgspec.Struct, frozen=True, gc=False):
    # It holds for on-time events whose timestamps are in this range.
    earliest: int
    latest: int
    uuid: bytes
    # What to append to the event, for each side that the object may be on.
    as_source: bytes
    as_destination: bytes


class Memo:
    def __init__(self) -> None:
        self.answers: dict[bytes, Answer] = {}
        # Most keys have one watcher, and a set for each would keep the garbage collector busy.
        self._watchers: dict[int, bytes | set[bytes]] = {}

    def remember(self, serialized: bytes, answer: Answer, keys: Iterable[int], limit: int) -> None:
        """Keeps the answer until one of `keys` is passed to `invalidate`."""
        if len(self.answers) >= limit or len(self._watchers) >= 4 * limit:
            self.answers.clear()
            self._watchers.clear()
        self.answers[serialized] = answer
        for key in keys:
            found = self._watchers.setdefault(key, serialized)
            if isinstance(found, set):
                found.add(serialized)
            elif found != serialized:
                self._watchers[key] = {found, serialized}

    def invalidate(self, keys: Iterable[int]) -> None:
        for key in keys:
            if key in self._watchers:
                found = self._watchers.pop(key)
                for serialized in found if isinstance(found, set) else (found,):
                    self.answers.pop(serialized, None)
