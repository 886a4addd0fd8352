"""Events as byte strings that sort by their content alone, whatever file they came from.

A *record* sorts in processing order:  boot, monotonic time, timestamp, rank | event id | payload
A *claim* to an event id sorts by that id, the winner first:       event id | variant | record
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from operator import itemgetter

from provcollector.events import ticks
from provcollector.events.provenance_pb2 import CREATE, DESTROY, UNIFY, ProvenanceEvent
from provcollector.events.views_pb2 import EventView, ObjectView

ID_BYTES = 16
_ORDER = struct.Struct(">IQQB")
_PLACE_BYTES = 12
KEY_BYTES = _ORDER.size + ID_BYTES
_CLAIM_BYTES = ID_BYTES + 12

# Among events of one instant, an object's start comes before its uses, and its end after them.
# An event that does both, such as an exec, follows the fork that made the process.
_RANKS = {
    (CREATE, CREATE): 0,
    (CREATE, UNIFY): 0,
    (UNIFY, CREATE): 0,
    (CREATE, DESTROY): 1,
    (DESTROY, CREATE): 1,
    (DESTROY, DESTROY): 3,
    (DESTROY, UNIFY): 3,
    (UNIFY, DESTROY): 3,
}
_RANK_OF_A_USE = 2
_read_object = ObjectView.FromString


def _part(start: int, stop: int | None = None) -> Callable[[bytes], bytes]:
    """Cuts a field out without a call into Python, which would cost more than the cut."""
    return itemgetter(slice(start, stop))


sort_key = _part(0, KEY_BYTES)
payload = _part(KEY_BYTES)
_place = _part(0, _PLACE_BYTES)
_timestamp = _part(_PLACE_BYTES, _PLACE_BYTES + 8)

claimed_id = _part(0, ID_BYTES)
# Tells apart payloads that share an event id. The lowest wins.
variant = _part(ID_BYTES, _CLAIM_BYTES)
claimed_record = _part(_CLAIM_BYTES)


def admitted_record(event: EventView, normal: bytes) -> bytes:
    """Takes what `valid_events` gives."""
    source, destination = _read_object(event.source), _read_object(event.destination)
    rank = _RANKS.get((source.identity_op, destination.identity_op), _RANK_OF_A_USE)
    order = _ORDER.pack(event.boot_id, event.agent_monotonic_time, event.timestamp, rank)
    return order + event.event_id[2:18] + normal


def to_record(event: ProvenanceEvent) -> bytes:
    # As in admission: repeated fields are merged, and maps come out alike in every process.
    normal = event.SerializeToString(deterministic=True)
    return admitted_record(EventView.FromString(normal), normal)


def places(records: Iterable[bytes]) -> Iterator[int]:
    """As `admission.Entry` holds them. A record's sort key will do for the record."""
    return map(int.from_bytes, map(_place, records))


def days(records: Iterable[bytes]) -> list[int]:
    return [time // ticks.DAY for time in map(int.from_bytes, map(_timestamp, records))]


def to_claim(record: bytes) -> bytes:
    """Of two payloads with one id the longer wins, as it holds more evidence; then a hash does."""
    variant = (0xFFFFFFFF - len(record)).to_bytes(4) + blake2b(record, digest_size=8).digest()
    return record[_ORDER.size : KEY_BYTES] + variant + record


def winners(sorted_claims: Iterable[bytes]) -> Iterator[bytes]:
    """One claim for each event id."""
    previous = None
    for claim in sorted_claims:
        if (event_id := claim[:ID_BYTES]) != previous:
            previous = event_id
            yield claim
