"""Gives each object in one agent's events its UUID."""

from collections import deque
from statistics import median_low

import msgspec
from msgspec import msgpack

from provcollector.events import provenance_pb2 as wire
from provcollector.events import ticks
from provcollector.events.properties import set_value
from provcollector.events.runs import views
from provcollector.events.views_pb2 import EventView
from provcollector.identity.capacity import Capacity
from provcollector.identity.lifecycle import DESTINATION, SOURCE, Lifecycle, Moment, Resolved
from provcollector.identity.memo import Answer
from provcollector.identity.records import (
    CLOCK_KEY,
    Clock,
    Place,
    UnreadableStateError,
    decode_clock,
    encode,
)
from provcollector.identity.reference import LONGEST_CACHED, Reference, parse_reference
from provcollector.identity.store import IdentityStore
from provcollector.settings import ProcessorSettings

RECENT_TIMESTAMPS = 31
_IDENTITIES_SCANNED_PER_EVENT = 64
# The tags and lengths of `source` or `destination` { persistent_identifier { value: 16 bytes } }.
_UUID_HEADER = {SOURCE: b"\x1a\x14\x2a\x12\x0a\x10", DESTINATION: b"\x22\x14\x2a\x12\x0a\x10"}


class Resolver:
    """Its answers depend on the sequence of events alone, not on batches, restores or wall time."""

    def __init__(
        self, agent: bytes, store: IdentityStore, capacity: Capacity, settings: ProcessorSettings
    ) -> None:
        self._store = store
        self._capacity = capacity
        try:
            stored = store.records.get(CLOCK_KEY)
            self._clock = decode_clock(stored) if stored else Clock()
            self._table = capacity.open(store)
        except msgspec.DecodeError:
            raise UnreadableStateError("the stored identity state") from None
        self._recent = deque(self._clock.recent_timestamps, RECENT_TIMESTAMPS)
        self._retention = ticks.from_duration(settings.identity_retention)
        self._linger = ticks.from_duration(settings.identity_linger)
        self._sweep_interval = ticks.from_duration(settings.identity_eviction_interval)
        self._enrich = settings.enrich_processed_object_properties
        remember = settings.remember_non_identifying_properties
        self._with_details = remember or self._enrich
        self._lifecycle = Lifecycle(agent, self._table, self._clock, self._retention, remember)

    def close(self) -> None:
        self._capacity.close(self._table)

    def resolve(self, payloads: list[bytes]) -> list[bytes]:
        """Appends the UUIDs to each event's bytes, which a protobuf parser merges into it."""
        clock, used = self._clock, self._table.used
        note_time, recall = self._recent.append, self._table.memo.answers.get
        # Kept in local names for speed, and put back into the clock before anything reads it.
        boot, latest_tick = clock.frontier
        counted = 0
        calm_after, calm_before = self._times_that_need_no_sweep()
        resolved: list[bytes] = []
        for payload, event in zip(payloads, views(EventView, payloads), strict=True):
            timestamp, tick = event.timestamp, event.agent_monotonic_time
            note_time(timestamp)
            if not calm_after < timestamp < calm_before:
                clock.events_since_expiry += len(resolved) + 1 - counted
                counted = len(resolved) + 1
                self._sweep_if_due()
                calm_after, calm_before = self._times_that_need_no_sweep()
            source, destination = recall(event.source), recall(event.destination)
            if (
                source
                and destination
                and tick >= latest_tick
                and event.boot_id == boot
                and source.earliest <= timestamp <= source.latest
                and destination.earliest <= timestamp <= destination.latest
            ):
                latest_tick = tick
                used += source.uuid, destination.uuid
                resolved.append(payload + (source.as_source + destination.as_destination))
            else:
                clock.frontier = boot, latest_tick
                place = event.boot_id, tick
                resolved.append(payload + self._resolve_event(event, place, timestamp))
                boot, latest_tick = clock.frontier
        clock.frontier = boot, latest_tick
        clock.events_since_expiry += len(resolved) - counted
        self._table.note_uses()
        clock.recent_timestamps = list(self._recent)
        self._store.put(CLOCK_KEY, encode(clock))
        return resolved

    def _resolve_event(self, event: EventView, place: Place, timestamp: int) -> bytes:
        moment = self._advance_to(event.event_id[2:18], place, timestamp)
        appendix = b""
        uuids, unrelated = [], []
        for side, serialized in ((SOURCE, event.source), (DESTINATION, event.destination)):
            if not (serialized or event.HasField("source" if side == SOURCE else "destination")):
                continue
            answer = None if moment.late else self._table.memo.answers.get(serialized)
            if answer and answer.earliest <= timestamp <= answer.latest:
                uuids.append(answer.uuid)
                appendix += answer.as_source if side == SOURCE else answer.as_destination
                continue
            reference = parse_reference(serialized, self._with_details)
            resolved = self._lifecycle.resolve(reference, moment, side)
            if resolved.is_new and reference.scope == wire.TRACK_RELATED_OBJECT:
                unrelated.append(len(uuids))
            if resolved.repeatable and reference.op == wire.UNIFY:
                self._memoize(serialized, reference, resolved)
            uuids.append(resolved.uuid)
            appendix += self._appendix(reference, resolved, side)
        for position in unrelated:
            self._lifecycle.relate(uuids[position], uuids[position - 1], moment)
        self._table.used.extend(uuids)
        self._capacity.enforce()
        return appendix

    def _advance_to(self, event_id: bytes, place: Place, timestamp: int) -> Moment:
        frontier = self._clock.frontier
        # A redelivery can arrive before its place has passed. It matters if it ended something.
        late = place < frontier or (place == frontier and self._table.has_ending_by(event_id))
        moment = Moment(event_id, place, timestamp, late)
        if place > frontier:
            self._clock.frontier = place
            if place[0] > frontier[0]:
                self._lifecycle.power_off(frontier[0], moment)
        return moment

    def _memoize(self, serialized: bytes, reference: Reference, resolved: Resolved) -> None:
        as_source = self._appendix(reference, resolved, SOURCE)
        if resolved.identity is None or max(len(serialized), len(as_source)) > LONGEST_CACHED:
            return
        answer = Answer(
            self._lifecycle.earliest_reference(resolved.identity),
            resolved.identity.named_hour * ticks.HOUR,
            resolved.uuid,
            as_source,
            self._appendix(reference, resolved, DESTINATION),
        )
        keys = self._table.keys_to_watch(reference, resolved.uuid)
        self._table.memo.remember(serialized, answer, keys, self._capacity.memo_limit)

    def _appendix(self, reference: Reference, resolved: Resolved, side: bytes) -> bytes:
        if not self._enrich or resolved.identity is None:
            return _UUID_HEADER[side] + resolved.uuid
        known = (resolved.identity.remembered or {}) | resolved.identity.identifiers
        event = wire.ProvenanceEvent()
        extra = event.source if side == SOURCE else event.destination
        extra.persistent_identifier.value = resolved.uuid
        for name in known.keys() - reference.identifiers.keys() - reference.details.keys():
            value, behavior, priority = known[name]
            data = extra.properties[name]
            set_value(data, msgpack.decode(value))
            data.identifier_behavior = behavior  # type: ignore[assignment]
            data.identifier_priority = priority
        return event.SerializeToString(deterministic=True)

    def _times_that_need_no_sweep(self) -> tuple[int, int]:
        swept_at = self._clock.swept_at
        return swept_at - self._sweep_interval, swept_at + self._sweep_interval

    def _sweep_if_due(self) -> None:
        now = median_low(self._recent)
        clock = self._clock
        if abs(now - clock.swept_at) < self._sweep_interval:
            return
        clock.swept_at = now
        self._table.release(ended_before=now - self._linger)
        # This looks at every identity, which a clock that keeps jumping must not make us do often.
        if clock.events_since_expiry >= self._table.weight // _IDENTITIES_SCANNED_PER_EVENT:
            clock.events_since_expiry = 0
            self._table.expire(named_before_hour=-((self._retention - now) // ticks.HOUR))
