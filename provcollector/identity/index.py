"""Finds identities by what they hold."""

from collections.abc import Collection, Iterable
from itertools import islice

from provcollector.counters import counters
from provcollector.identity.records import Property

# A reference is compared with at most this many identities for each value that it shares with
# them. Without a bound, an agent whose objects all share a value would stall its neighbours.
MOST_CANDIDATES = 256
# Python keeps a number of this size in 32 bytes, and a whole hash in 48.
_KEY_MASK = 2**60 - 1


def identifier_keys(object_type: bytes, identifiers: dict[str, Property]) -> list[int]:
    """A hash takes less memory than the value. A collision only adds a candidate to rule out."""
    return [hash((object_type, name, known[0])) & _KEY_MASK for name, known in identifiers.items()]


class Index[Key]:
    """Maps a key to UUIDs, in the order they were added. Most keys have one, which is kept bare."""

    def __init__(self) -> None:
        self._entries: dict[Key, bytes | dict[bytes, None]] = {}

    def __getitem__(self, key: Key) -> tuple[bytes, ...] | dict[bytes, None]:
        found = self._entries.get(key, ())
        return (found,) if isinstance(found, bytes) else found

    def add(self, keys: Iterable[Key], uuid: bytes) -> None:
        for key in keys:
            found = self._entries.setdefault(key, uuid)
            if found is uuid:
                continue
            if isinstance(found, dict):
                found[uuid] = None
            elif found != uuid:
                self._entries[key] = {found: None, uuid: None}

    def remove(self, keys: Iterable[Key], uuid: bytes) -> None:
        for key in keys:
            found = self._entries.get(key)
            if isinstance(found, dict):
                found.pop(uuid, None)
                if len(found) == 1:
                    [self._entries[key]] = found
            elif found == uuid:
                del self._entries[key]

    def rarest(self, keys: list[Key]) -> Key:
        for key in keys:
            if not isinstance(self._entries.get(key), dict):
                return key
        return min(keys, key=lambda key: len(self[key]))

    def search(self, required: list[Key], keys: list[Key]) -> Collection[bytes]:
        """At least those under all the `required` keys, or, with none, under any of `keys`."""
        if required:
            found: Collection[bytes] = self[self.rarest(required)]
            if len(found) > 1 and len(required) > 1:
                for key in required:
                    found = list(filter(self[key].__contains__, found))
            if len(found) <= MOST_CANDIDATES:
                return found
        latest: list[bytes] = []
        for key in keys:
            counters["candidate_lists_cut"] += len(self[key]) > MOST_CANDIDATES
            latest += islice(reversed(self[key]), MOST_CANDIDATES)
        return latest
