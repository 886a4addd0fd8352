"""The identities that have ended, and linger for late events."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from heapq import heappop, heappush

from provcollector.identity.index import MOST_CANDIDATES, Index
from provcollector.identity.records import Ending, Place


class EndedIndex:
    """Most are let go before any late event comes, so each is filed only when one does."""

    def __init__(self) -> None:
        self._unfiled: dict[bytes, tuple[list[int], Ending]] = {}
        self._filed: dict[bytes, tuple[list[int], Ending]] = {}
        # In the order of the places where they ended.
        self._by_key: dict[int, list[tuple[Place, bytes]]] = {}
        self._by_event = Index[bytes]()
        self._by_time: list[tuple[int, bytes]] = []

    def add(self, keys: list[int], uuid: bytes, ending: Ending) -> None:
        self._unfiled[uuid] = keys, ending
        heappush(self._by_time, (ending.time, uuid))

    def remove(self, uuid: bytes) -> list[int] | None:
        """Returns the keys that it was under, or None if it has not ended."""
        if uuid in self._unfiled:
            return self._unfiled.pop(uuid)[0]
        if uuid not in self._filed:
            return None
        keys, ending = self._filed.pop(uuid)
        self._by_event.remove([ending.event_id], uuid)
        for key in keys:
            ended = self._by_key[key]
            del ended[bisect_left(ended, (ending.place, uuid))]
            if not ended:
                del self._by_key[key]
        return keys

    def search(self, required: list[int], keys: list[int], place: Place) -> list[bytes]:
        """Those that had not ended by `place`, the first to end first."""
        self._file()
        found: list[bytes] = []
        if required:
            keys = [min(required, key=lambda key: len(self._by_key.get(key, ())))]
        for key in keys:
            ended = self._by_key.get(key, [])
            start = bisect_left(ended, (place,))
            found += (uuid for _, uuid in ended[start : start + MOST_CANDIDATES])
        return found

    def has_ending_by(self, event_id: bytes) -> bool:
        self._file()
        return bool(self._by_event[event_id])

    def lingering_since(self, before: int) -> Iterator[bytes]:
        """The caller must remove each one that it is given."""
        while self._by_time and self._by_time[0][0] < before:
            time, uuid = heappop(self._by_time)
            known = self._unfiled.get(uuid) or self._filed.get(uuid)
            if known and known[1].time == time:
                yield uuid

    def _file(self) -> None:
        for uuid, (keys, ending) in self._unfiled.items():
            self._by_event.add([ending.event_id], uuid)
            for key in keys:
                insort(self._by_key.setdefault(key, []), (ending.place, uuid))
        self._filed |= self._unfiled
        self._unfiled.clear()
