"""Builds serialized events and object references.

A reference is bytes, so one that is built once can go into many events. The same arguments always
give the same bytes.
"""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from provcollector.events.properties import Value, set_value
from provcollector.events.provenance_pb2 import (
    NONIDENTIFIER,
    PERSISTENT,
    REQUIRED,
    UNIFY,
    IdentifierBehavior,
    IdentityOp,
    IdentityScope,
    PropertyData,
    ProvenanceEvent,
    ProvenanceObject,
)
from provcollector.events.types import EventType, ObjectType
from provcollector.events.views_pb2 import EventView
from provcollector.events.wire import field

_OF_OBJECT = ProvenanceObject.PROPERTIES_FIELD_NUMBER
_OF_EVENT = ProvenanceEvent.PROPERTIES_FIELD_NUMBER


class Identifier(NamedTuple):
    """A property value that identifies its object."""

    value: Value
    behavior: IdentifierBehavior = REQUIRED
    priority: int = 0


def reference(
    kind: ObjectType,
    properties: Mapping[str, Value | Identifier],
    *,
    op: IdentityOp = UNIFY,
    scope: IdentityScope = PERSISTENT,
    persistent_identifier: bytes | None = None,
) -> bytes:
    """A ProvenanceObject, such as `reference(ObjectType.Process, {"PID": Identifier(4)})`."""
    parts = [_object_header(kind, op, scope), *_map_entries(_OF_OBJECT, properties)]
    if persistent_identifier is not None:
        number = ProvenanceObject.PERSISTENT_IDENTIFIER_FIELD_NUMBER
        parts.append(field(number, _uuid(persistent_identifier)))
    return b"".join(parts)


def event(
    kind: EventType,
    source: bytes | None,
    destination: bytes | None = None,
    *,
    agent: bytes,
    event_id: bytes,
    timestamp: int,
    monotonic_time: int,
    boot_id: int = 0,
    properties: Mapping[str, Value] | None = None,
) -> bytes:
    """A ProvenanceEvent between two references. Ids are 16 bytes, and the timestamp is in ticks."""
    header = EventView(
        event_type=_recurring_uuid(kind.guid),
        timestamp=timestamp,
        source=source,
        destination=destination,
        agent_id=_recurring_uuid(agent),
        agent_monotonic_time=monotonic_time,
        boot_id=boot_id,
        event_id=_uuid(event_id),
    ).SerializeToString()
    return header + b"".join(_map_entries(_OF_EVENT, properties)) if properties else header


_uuid = partial(field, 1)
_recurring_uuid = lru_cache(maxsize=1024)(_uuid)


@lru_cache
def _object_header(kind: ObjectType, op: IdentityOp, scope: IdentityScope) -> bytes:
    header = ProvenanceObject(identity_op=op, identity_scope=scope)
    header.object_type.value = kind.guid
    return header.SerializeToString()


def _map_entries(number: int, properties: Mapping[str, Value | Identifier]) -> list[bytes]:
    entries = []
    for name, given in properties.items():
        if type(given) is Identifier:
            value, behavior, priority = given
        else:
            value, behavior, priority = given, NONIDENTIFIER, 0  # type: ignore[assignment]
        if type(value) is str:
            text = value.encode()
            entries.append(text.join(_around_text(number, name, len(text), behavior, priority)))
        else:
            # A float is not remembered, since 0.0 equals -0.0.
            entry = _remembered_map_entry if isinstance(value, int) else _map_entry
            entries.append(entry(number, name, value, behavior, priority))
    return entries


@lru_cache(maxsize=1 << 13)
def _around_text(
    number: int, name: str, size: int, behavior: IdentifierBehavior, priority: int
) -> tuple[bytes, bytes]:
    """An entry's bytes before and after its text. They depend only on the text's length."""
    entry = _map_entry(number, name, " " * size, behavior, priority)
    after = PropertyData(identifier_behavior=behavior, identifier_priority=priority)
    end = len(entry) - after.ByteSize()
    return entry[: end - size], entry[end:]


def _map_entry(
    number: int, name: str, value: Value, behavior: IdentifierBehavior, priority: int
) -> bytes:
    data = PropertyData()
    set_value(data, value)
    if behavior or priority:
        data.identifier_behavior, data.identifier_priority = behavior, priority
    return field(number, field(1, name.encode()) + field(2, data.SerializeToString()))


_remembered_map_entry = lru_cache(maxsize=1 << 11, typed=True)(_map_entry)
