"""The rules by which identities are matched, made and ended, in or out of order."""

from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from provcollector.counters import counters
from provcollector.events.provenance_pb2 import (
    CREATE,
    DESTROY,
    TRACK_RELATED_OBJECT,
    UNTIL_POWER_OFF,
)
from provcollector.events.ticks import HOUR
from provcollector.identity.records import Clock, Ending, Identity, Place, Property, encode
from provcollector.identity.reference import Reference
from provcollector.identity.table import IdentityTable

SOURCE, DESTINATION = b"s", b"d"
# Past this an identity learns no more, so that its record always fits in a Kafka message.
MAX_IDENTITY_BYTES = 2 << 20
_LAST_MONOTONIC_TIME = 2**64 - 1


class Moment(msgspec.Struct, frozen=True, gc=False):
    """The event being resolved."""

    event_id: bytes
    place: Place
    timestamp: int
    # Its place has passed, or it has been resolved before.
    late: bool


class Resolved(msgspec.Struct, frozen=True, gc=False):
    uuid: bytes
    # None if the object is not tracked.
    identity: Identity | None = None
    is_new: bool = False
    # The same reference gets this answer for as long as no candidate changes.
    repeatable: bool = False


class Lifecycle:
    def __init__(
        self, agent: bytes, table: IdentityTable, clock: Clock, retention: int, remember: bool
    ) -> None:
        self._by_event, self._by_sender = (
            blake2b(agent, digest_size=16, person=domain) for domain in (b"event", b"name")
        )
        self._table = table
        self._clock = clock
        self._retention = retention
        # Naming is rounded up to the hour, which must not put an identity out of its own reach.
        self._reach_back = max(retention, HOUR)
        self._remember = remember

    def earliest_reference(self, identity: Identity) -> int:
        return identity.named_hour * HOUR - self._reach_back

    def resolve(self, reference: Reference, moment: Moment, side: bytes) -> Resolved:
        if reference.persistent_name:
            resolved = self._by_name(reference, moment, side)
        elif not reference.identifiers:
            return Resolved(_uuid(self._by_event, moment.event_id + side))
        elif reference.op == CREATE:
            resolved = self._create(reference, moment, side)
        else:
            resolved = self._unify(reference, moment, side)
        if reference.op == DESTROY:
            self._end([resolved.uuid], moment.place, moment)
        return resolved

    def relate(self, uuid: bytes, other: bytes, moment: Moment) -> None:
        """Makes a new TRACK_RELATED_OBJECT identity end with the other object of its event."""
        related = self._table.get(other)
        if related is None or other == uuid:
            return
        if related.ending:
            self._end([uuid], related.ending.place, moment)
        else:
            self._table.relate(uuid, other)

    def power_off(self, boot: int, moment: Moment) -> None:
        self._end(self._table.until_power_off(), (boot, _LAST_MONOTONIC_TIME), moment)

    def _unify(self, reference: Reference, moment: Moment, side: bytes) -> Resolved:
        candidates = self._candidates(reference, moment)
        succession = _next_create(reference, candidates, moment) if moment.late else None
        tiers = {}
        repeatable = not moment.late
        for uuid, identity in candidates.items():
            tier = reference.lowest_matching_tier(identity)
            if tier is None or (moment.late and self._made_later(uuid, identity, moment, side)):
                continue
            if not self._retained(identity, moment):
                repeatable = False
            elif reference.op == DESTROY and identity.born > moment.place:
                pass  # It was seen alive afterwards, so it is not what was destroyed here.
            elif _could_be_there(identity, moment.place, succession):
                tiers[uuid] = tier
        if not tiers:
            uuid = _uuid(self._by_event, moment.event_id + side)
            return self._make(uuid, reference, moment, b"", succession, repeatable)
        if len(tiers) == 1:
            [uuid] = tiers
        else:
            uuid = _best(reference, tiers, candidates, moment, side)
        return Resolved(
            uuid, self._learn(uuid, candidates[uuid], reference, moment), False, repeatable
        )

    def _create(self, reference: Reference, moment: Moment, side: bytes) -> Resolved:
        maker = moment.event_id + side
        own_uuid = _uuid(self._by_event, maker)
        if made_before := self._table.get(own_uuid):
            return Resolved(own_uuid, made_before)
        candidates = self._candidates(reference, moment)
        if not candidates:
            return self._make(own_uuid, reference, moment, maker, None)
        for uuid, identity in candidates.items():
            if identity.created_by == maker:
                return Resolved(uuid, identity)
        end = self._displace(reference, candidates, moment)
        made_early = [
            (identity.born, identity.serial, uuid)
            for uuid, identity in candidates.items()
            if identity.born > moment.place
            and _could_be_there(identity, moment.place, end)
            and self._matches(reference, identity, moment)
        ]
        if not made_early:
            return self._make(own_uuid, reference, moment, maker, end)
        counters["identities_adopted"] += 1
        return self._adopt(min(made_early)[-1], reference, moment, maker)

    def _by_name(self, reference: Reference, moment: Moment, side: bytes) -> Resolved:
        uuid = _uuid(self._by_sender, reference.persistent_name)
        identity = self._table.get(uuid)
        maker = moment.event_id + side if reference.op == CREATE else b""
        if identity and not (maker and not identity.created_by):
            identity = self._learn(uuid, identity, reference, moment)
            return Resolved(uuid, identity, repeatable=not moment.late)
        others = self._candidates(reference, moment) if maker or moment.late else {}
        others.pop(uuid, None)
        if not maker:
            end = _next_create(reference, others, moment)
            return self._make(uuid, reference, moment, maker, end)
        end = self._displace(reference, others, moment)
        if identity:
            return self._adopt(uuid, reference, moment, maker)
        return self._make(uuid, reference, moment, maker, end)

    def _displace(
        self, reference: Reference, candidates: dict[bytes, Identity], moment: Moment
    ) -> Place | None:
        """Ends what a CREATE replaces. Returns where the new holder ends, if that is known."""
        ends = [_next_create(reference, candidates, moment)]
        displaced = []
        for uuid, identity in candidates.items():
            if identity.born > moment.place or not (
                reference.displaces(identity) or self._matches(reference, identity, moment)
            ):
                continue
            displaced.append(uuid)
            # An end that was seen after this place was in truth the new holder's.
            ending = identity.ending
            if ending and ending.place > moment.place and identity.scope != TRACK_RELATED_OBJECT:
                ends.append(ending.place)
        self._end(displaced, moment.place, moment)
        return min(filter(None, ends), default=None)

    def _make(
        self,
        uuid: bytes,
        reference: Reference,
        moment: Moment,
        maker: bytes,
        end: Place | None,
        repeatable: bool = False,
    ) -> Resolved:
        if made_before := self._table.get(uuid):
            return Resolved(uuid, made_before)
        boot = moment.place[0]
        if end is None and reference.scope == UNTIL_POWER_OFF and boot < self._clock.frontier[0]:
            end = (boot, _LAST_MONOTONIC_TIME)
        self._clock.serial += 1
        identity = Identity(
            _hour_of(moment.timestamp),
            reference.object_type,
            reference.identifiers,
            reference.scope,
            moment.place,
            self._clock.serial,
            maker,
            end and self._ending(end, moment),
            remembered=reference.details if self._remember else None,
        )
        self._table.add(uuid, identity, reference.keys)
        return Resolved(uuid, identity, True, repeatable)

    def _adopt(self, uuid: bytes, reference: Reference, moment: Moment, maker: bytes) -> Resolved:
        early = self._learn(uuid, self._table[uuid], reference, moment)
        identity = replace(
            early, born=moment.place, created_by=maker, scope=reference.scope, related=b""
        )
        if early.ending and early.ending.place < moment.place:
            identity = replace(identity, ending=None)
        self._table.put(uuid, identity, early)
        boot = moment.place[0]
        if reference.scope == UNTIL_POWER_OFF and boot < self._clock.frontier[0]:
            self._end([uuid], (boot, _LAST_MONOTONIC_TIME), moment)
        return Resolved(uuid, identity, is_new=True)

    def _learn(
        self, uuid: bytes, identity: Identity, reference: Reference, moment: Moment
    ) -> Identity:
        learned = named = self._named_again(identity, moment)
        details = reference.details if self._remember else {}
        remembered = identity.remembered or {}
        knows_identifiers = reference.identifiers.items() <= identity.identifiers.items()
        if not knows_identifiers or (details and not details.items() <= remembered.items()):
            latest = max(moment.place, identity.learned or identity.born)
            # An event from before the last lesson fills gaps, but brings no old value back.
            merge = _newer_wins if moment.place == latest else _older_wins
            learned = replace(
                named,
                identifiers=merge(identity.identifiers, reference.identifiers),
                remembered=merge(remembered, details) or None,
                learned=latest,
            )
            if len(encode(learned)) > MAX_IDENTITY_BYTES:
                counters["identities_too_large_to_learn"] += 1
                learned = named
        if learned is not identity:
            self._table.put(uuid, learned, identity)
        return learned

    def _named_again(self, identity: Identity, moment: Moment) -> Identity:
        named, now = identity.named_hour * HOUR, self._clock.swept_at
        # Only a sender's name reaches an identity that a wild timestamp has put in the future.
        wild = not self._retained(identity, moment) and named - now > abs(moment.timestamp - now)
        if moment.timestamp > named or wild:
            identity = replace(identity, named_hour=_hour_of(moment.timestamp))
        if moment.late and identity.ending and identity.ending.time < now:
            # A backlog from an earlier boot can go on naming it for longer than it would linger.
            identity = replace(identity, ending=replace(identity.ending, time=now))
        return identity

    def _end(self, uuids: list[bytes], place: Place, moment: Moment) -> None:
        while uuids:
            uuid = uuids.pop()
            identity = self._table[uuid]
            end = max(place, identity.born)
            if identity.ending is None or identity.ending.place > end:
                self._table.put(uuid, replace(identity, ending=self._ending(end, moment)), identity)
                uuids += self._table.dependents(uuid)

    def _ending(self, place: Place, moment: Moment) -> Ending:
        # A late event's own timestamp may be long past.
        return Ending(place, max(moment.timestamp, self._clock.swept_at), moment.event_id)

    def _candidates(self, reference: Reference, moment: Moment) -> dict[bytes, Identity]:
        candidates = self._table.candidates(reference, moment.place if moment.late else None)
        if not moment.late:
            return candidates
        return {
            uuid: identity
            for uuid, identity in candidates.items()
            if identity.scope != UNTIL_POWER_OFF or identity.born[0] == moment.place[0]
        }

    def _matches(self, reference: Reference, identity: Identity, moment: Moment) -> bool:
        matched = reference.lowest_matching_tier(identity) is not None
        return matched and self._retained(identity, moment)

    def _retained(self, identity: Identity, moment: Moment) -> bool:
        return -self._reach_back <= moment.timestamp - identity.named_hour * HOUR <= self._retention

    def _made_later(self, uuid: bytes, identity: Identity, moment: Moment, side: bytes) -> bool:
        """Whether a redelivered event's source is looking at what its own destination made."""
        maker = moment.event_id + DESTINATION
        return side == SOURCE and (
            identity.created_by == maker or uuid == _uuid(self._by_event, maker)
        )


def _uuid(begun: blake2b, seed: bytes) -> bytes:
    hashed = begun.copy()
    hashed.update(seed)
    digest = bytearray(hashed.digest())
    digest[6] = digest[6] & 0x0F | 0x80  # RFC 9562: version 8,
    digest[8] = digest[8] & 0x3F | 0x80  # and its variant.
    return bytes(digest)


def _newer_wins(known: dict[str, Property], given: dict[str, Property]) -> dict[str, Property]:
    return known | given


def _older_wins(known: dict[str, Property], given: dict[str, Property]) -> dict[str, Property]:
    return given | known


def _hour_of(timestamp: int) -> int:
    return -(-timestamp // HOUR)


def _next_create(
    reference: Reference, others: dict[bytes, Identity], moment: Moment
) -> Place | None:
    """Where the next holder of a late reference's name is known to begin."""
    starts = [
        other.born
        for other in others.values()
        if other.created_by
        and other.born > moment.place
        and (reference.displaces(other) or reference.lowest_matching_tier(other) is not None)
    ]
    return min(starts, default=None)


def _could_be_there(identity: Identity, place: Place, succession: Place | None) -> bool:
    if identity.born <= place:
        return identity.ending is None or place <= identity.ending.place
    # With no CREATE seen, it may have existed for any time, but not before another holder began.
    return not identity.created_by and (succession is None or identity.born <= succession)


def _best(
    reference: Reference,
    tiers: dict[bytes, int],
    candidates: dict[bytes, Identity],
    moment: Moment,
    side: bytes,
) -> bytes:
    ranked = []
    for uuid, tier in tiers.items():
        identity = candidates[uuid]
        # A redelivered event goes back to what it ended, even if a successor ties with it.
        ended_here = identity.ending and identity.ending.event_id == moment.event_id
        again = ended_here and (side == SOURCE or reference.op == DESTROY)
        ranked.append((not again, tier, _closeness(identity, moment.place), uuid))
    return min(ranked)[-1]


def _closeness(identity: Identity, place: Place) -> tuple[int, ...]:
    """Sorts the newest identity born by `place` first, then the earliest born after it."""
    boot, monotonic = identity.born
    if identity.born <= place:
        return (0, -boot, -monotonic, -identity.serial)
    return (1, boot, monotonic, identity.serial)
