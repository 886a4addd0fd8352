"""Decides whether bytes are an event, and reads what ordering needs from them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import batched
from typing import NamedTuple

from google.protobuf.message import DecodeError

from provcollector.events import ticks
from provcollector.events.runs import RUN_LENGTH, as_run
from provcollector.events.views_pb2 import Events, EventView, EventViews, Payloads

MAX_EVENT_BYTES = 1 << 20
EARLIEST = ticks.UNIX_EPOCH
LATEST = ticks.from_datetime(datetime(2201, 1, 1, tzinfo=UTC)) - 1
BOOT_SHIFT = 64
# How a Uuid of 16 bytes begins.
GUID_TAG = b"\x0a\x10"
# A run that fails is cut into this many, until the bad event stands alone.
_SPLIT = 16

# (place, offset, payload). The place is `boot_id << BOOT_SHIFT | agent_monotonic_time` and the
# offset counts arrivals, so entries sort in processing order. A plain tuple compares fastest.
type Entry = tuple[int, int, bytes]


class Rejection(NamedTuple):
    offset: int
    reason: str
    payload: bytes


class InvalidEventError(ValueError):
    """Its message is the reason for the rejection."""


def admit(
    records: Iterable[tuple[int, bytes]],
) -> tuple[dict[bytes, list[Entry]], list[Rejection]]:
    """Splits (offset, payload) pairs into each agent's entries and the rejections."""
    by_agent: dict[bytes, list[Entry]] = defaultdict(list)
    rejections: list[Rejection] = []
    for offset, agent, event, payload in valid_events(records, rejections):
        place = event.boot_id << BOOT_SHIFT | event.agent_monotonic_time
        by_agent[agent].append((place, offset, payload))
    return by_agent, rejections


def valid_events(
    records: Iterable[tuple[int, bytes]], rejections: list[Rejection], run_length: int = RUN_LENGTH
) -> Iterator[tuple[int, bytes, EventView, bytes]]:
    """Yields each one's offset, agent id, view and payload, and adds the others to `rejections`.

    That payload is a bare message that parses in full and that `EventView` reads rightly.
    """
    for some in batched(records, run_length):
        offsets, payloads = zip(*some, strict=True)
        try:
            run = _normalized(payloads)
        except InvalidEventError as invalid:
            if len(some) == 1:
                rejections.append(Rejection(offsets[0], str(invalid), payloads[0]))
            else:
                yield from valid_events(some, rejections, max(len(some) // _SPLIT, 1))
            continue
        events, normal = EventViews.FromString(run).each[:], Payloads.FromString(run).each[:]
        for offset, event, payload, given in zip(offsets, events, normal, payloads, strict=True):
            agent = event.agent_id
            if agent[:2] != GUID_TAG:
                reason = "agent_id is not 16 bytes"
            elif event.event_id[:2] != GUID_TAG:
                reason = "event_id is not 16 bytes"
            elif event.event_type[:2] != GUID_TAG:
                reason = "event_type is not 16 bytes"
            # The first test only spares the slower ones: an object with no bytes is there too.
            elif not (event.source or event.HasField("source") or event.HasField("destination")):
                reason = "neither source nor destination"
            elif not EARLIEST <= event.timestamp <= LATEST:
                reason = "timestamp is outside the years 1970 to 2200"
            else:
                yield offset, agent[2:18], event, payload
                continue
            rejections.append(Rejection(offset, reason, given))


def _normalized(payloads: Sequence[bytes]) -> bytes:
    """A run of the events, serialized again.

    That merges repeated fields, of which a view would see only the last, and sorts the maps, so
    that equal objects have equal bytes.
    """
    # This bounds a run too, which takes many times its size while it is parsed.
    if (size := sum(map(len, payloads))) > MAX_EVENT_BYTES:
        raise InvalidEventError(f"{size} bytes is over the limit of {MAX_EVENT_BYTES}")
    try:
        try:
            events = Events.FromString(as_run(payloads))
        except DecodeError:
            events = Events.FromString(as_run(list(map(_without_registry_prefix, payloads))))
    except (DecodeError, IndexError):
        raise InvalidEventError("does not parse as a ProvenanceEvent") from None
    return events.SerializeToString(deterministic=True)


def _without_registry_prefix(payload: bytes) -> bytes:
    """The prefix is a zero byte, a 4-byte schema id, and a counted list of zigzag varints."""
    if payload[:1] != b"\0":
        return payload
    indexes, position = payload[5] // 2, 6
    while indexes:
        indexes -= payload[position] < 0x80
        position += 1
    return payload[position:]
