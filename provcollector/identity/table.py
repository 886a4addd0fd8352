"""One agent's identities: a store, with the indexes that resolution needs kept in step."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

from msgspec.structs import replace

from provcollector.counters import counters
from provcollector.events.provenance_pb2 import UNTIL_POWER_OFF
from provcollector.identity.ended import EndedIndex
from provcollector.identity.index import Index, identifier_keys
from provcollector.identity.memo import Memo
from provcollector.identity.records import (
    Identity,
    Place,
    decode_age,
    decode_identity,
    encode,
)
from provcollector.identity.reference import Reference
from provcollector.identity.store import IdentityStore


class IdentityTable:
    def __init__(self, store: IdentityStore, resized: Callable[[int], None]) -> None:
        self.memo = Memo()
        # UUIDs in the order of use. A list is cheaper per event than moving each record.
        self.used: list[bytes] = []
        # What it counts for under MaxTrackedIdentities.
        self.weight = 0
        self._store = store
        self._records = store.records
        self._resized = resized
        self._live = Index[int]()
        self._ended = EndedIndex()
        self._by_related = Index[bytes]()
        self._powered: set[bytes] = set()
        self._oldest_hour = math.inf
        for uuid in self._uuids():
            identity = self[uuid]
            self._index(uuid, identity, identifier_keys(identity.object_type, identity.identifiers))
            self._resize(_weight(self._records[uuid]))

    def __getitem__(self, uuid: bytes) -> Identity:
        return decode_identity(self._records[uuid])

    def get(self, uuid: bytes) -> Identity | None:
        record = self._records.get(uuid)
        return None if record is None else decode_identity(record)

    def candidates(self, reference: Reference, late_at: Place | None) -> dict[bytes, Identity]:
        """The identities that the reference might match or displace, and perhaps some others."""
        uuids = self._live.search(reference.required_keys, reference.keys)
        if late_at:
            uuids = [*uuids, *self._ended.search(reference.required_keys, reference.keys, late_at)]
        return {uuid: decode_identity(self._records[uuid]) for uuid in uuids}

    def keys_to_watch(self, reference: Reference, uuid: bytes) -> list[int]:
        """Any change that could make the reference resolve otherwise touches one of these."""
        if reference.persistent_name:
            return [hash(uuid)]
        if len(reference.required_keys) > 1:
            return [self._live.rarest(reference.required_keys)]
        return reference.required_keys or reference.keys

    def dependents(self, uuid: bytes) -> list[bytes]:
        """The live identities that end with this one."""
        return sorted(self._by_related[uuid])

    def until_power_off(self) -> list[bytes]:
        return sorted(self._powered)

    def has_ending_by(self, event_id: bytes) -> bool:
        return self._ended.has_ending_by(event_id)

    def add(self, uuid: bytes, identity: Identity, keys: list[int]) -> None:
        record = encode(identity)
        self._resize(_weight(record))
        self._store.put(uuid, record)
        self._index(uuid, identity, keys)

    def put(self, uuid: bytes, identity: Identity, replacing: Identity) -> None:
        keys = self._unindex(uuid, replacing)
        if identity.identifiers is not replacing.identifiers:
            keys = identifier_keys(identity.object_type, identity.identifiers)
        self._rewrite(uuid, identity)
        self._index(uuid, identity, keys)

    def relate(self, uuid: bytes, other: bytes) -> None:
        """For an identity that is related to none. No reference resolves otherwise for it."""
        identity = replace(self[uuid], related=other)
        self._rewrite(uuid, identity)
        if not identity.ending:
            self._by_related.add([other], uuid)

    def note_uses(self) -> None:
        self._store.touch(reversed(dict.fromkeys(reversed(self.used))))
        self.used.clear()

    def evict(self, weight: int) -> None:
        self.note_uses()
        goal = self.weight - weight
        for uuid in list(islice(self._uuids(), weight)):
            if self.weight > goal:
                self._forget(uuid, "identities_evicted")

    def release(self, ended_before: int) -> None:
        for uuid in self._ended.lingering_since(ended_before):
            self._forget(uuid, "identities_released")

    def expire(self, named_before_hour: int) -> None:
        if self._oldest_hour < named_before_hour:
            hours = {uuid: decode_age(self._records[uuid]).named_hour for uuid in self._uuids()}
            for uuid, hour in hours.items():
                if hour < named_before_hour:
                    self._forget(uuid, "identities_expired")
            kept = (hour for hour in hours.values() if hour >= named_before_hour)
            self._oldest_hour = min(kept, default=math.inf)

    def _uuids(self) -> Iterator[bytes]:
        return (key for key in self._records if len(key) == 16)

    def _rewrite(self, uuid: bytes, identity: Identity) -> None:
        record = encode(identity)
        if growth := _weight(record) - _weight(self._records[uuid]):
            self._resize(growth)
        self._store.put(uuid, record)

    def _resize(self, change: int) -> None:
        self.weight += change
        self._resized(change)

    def _forget(self, uuid: bytes, counter: str) -> None:
        self._unindex(uuid)
        self._resize(-_weight(self._records[uuid]))
        self._store.delete(uuid)
        counters[counter] += 1

    def _index(self, uuid: bytes, identity: Identity, keys: list[int]) -> None:
        if identity.named_hour < self._oldest_hour:
            self._oldest_hour = identity.named_hour
        if identity.ending:
            self._ended.add(keys, uuid, identity.ending)
            return
        self.memo.invalidate(keys)
        self._live.add(keys, uuid)
        if identity.related:
            self._by_related.add([identity.related], uuid)
        if identity.scope == UNTIL_POWER_OFF:
            self._powered.add(uuid)

    def _unindex(self, uuid: bytes, identity: Identity | None = None) -> list[int]:
        """Returns the keys that it was under."""
        keys = self._ended.remove(uuid)
        if keys is not None:
            # Only a sender's own name leads an on-time reference to an ended identity.
            self.memo.invalidate([hash(uuid)])
            return keys
        identity = identity or self[uuid]
        keys = identifier_keys(identity.object_type, identity.identifiers)
        self.memo.invalidate([hash(uuid), *keys])
        self._live.remove(keys, uuid)
        if identity.related:
            self._by_related.remove([identity.related], uuid)
        self._powered.discard(uuid)
        return keys


def _weight(record: bytes) -> int:
    """A huge identity counts as many, so that the cap bounds memory too."""
    return 1 + len(record) // 2048
