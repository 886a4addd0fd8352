"""Reads processed events into what the tables hold, parsing each distinct part only once."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import msgspec
from google.protobuf.message import DecodeError

from provcollector.events import ticks
from provcollector.events.admission import EARLIEST, GUID_TAG, LATEST, InvalidEventError, admit
from provcollector.events.properties import value_of
from provcollector.events.provenance_pb2 import ProvenanceEvent
from provcollector.events.runs import views
from provcollector.events.views_pb2 import ObjectView, ProcessedView, PropertyView
from provcollector.postgres.jsonb import storable_key, storable_value

NIL_GUID = bytes(16)

# Each value is JSON already, so that it passes through Python unchanged.
type Properties = dict[str, msgspec.Raw]
type AgentDay = tuple[bytes, int]


class Node(msgspec.Struct, gc=False):
    """What one side of an event says about its object."""

    id: bytes
    type: bytes
    properties: Properties


class Edge(msgspec.Struct, gc=False):
    id: bytes
    type: bytes
    timestamp: int
    day: int
    source: Node
    destination: Node
    # The members of a JSON object, without its braces.
    properties: bytes


class _Memo[K, V](dict[K, V]):
    def __init__(self, compute: Callable[[K], V]) -> None:
        self._compute = compute

    def __missing__(self, key: K) -> V:
        value = self[key] = self._compute(key)
        return value


class _UnusualFormError(Exception):
    """The event is either invalid, or serialized in a way that a view cannot read."""


class EdgeBatch:
    """Each agent's edges in processing order. Its memos live and die with it."""

    def __init__(self, refused: Mapping[AgentDay, str]) -> None:
        self._refused = refused
        self.by_agent: dict[bytes, list[Edge]] = defaultdict(list)
        self.names: dict[bytes, str] = {}
        # In order of first use.
        self.days: dict[AgentDay, None] = {}
        self._guids = _Memo(_guid)
        self._members = _Memo(_json_member)
        properties = _Memo(_property)
        self._nodes = _Memo[bytes, Node](lambda data: _node(data, properties.__getitem__))

    def __len__(self) -> int:
        return sum(map(len, self.by_agent.values()))

    def add(self, events: Sequence[bytes], reject: Callable[[str, bytes], None]) -> None:
        for event, view in zip(events, views(ProcessedView, events), strict=True):
            try:
                try:
                    self._add(view)
                except (DecodeError, _UnusualFormError):
                    self._add(ProcessedView.FromString(_in_usual_form(event)))
            except InvalidEventError as invalid:
                reject(str(invalid), event)
            except (DecodeError, _UnusualFormError):
                reject("does not parse as a ProvenanceEvent", event)

    def forget(self, agent: bytes) -> None:
        self.by_agent.pop(agent, None)
        self.names.pop(agent, None)
        self.days = {pair: None for pair in self.days if pair[0] != agent}

    def guids(self) -> set[bytes]:
        """The agents, event types and object types that the edges use."""
        event_types = {edge.type for edges in self.by_agent.values() for edge in edges}
        return {*self.by_agent, *event_types, *(node.type for node in self._nodes.values())}

    def _add(self, view: ProcessedView) -> None:
        timestamp, id_field = view.timestamp, view.event_id
        # Protobuf merges a field's occurrences as if they were joined.
        sources, destinations = view.source[:], view.destination[:]
        if not (
            (sources or destinations)
            and EARLIEST <= timestamp <= LATEST
            and len(id_field) == 18
            and id_field[:2] == GUID_TAG
        ):
            raise _UnusualFormError
        agent, day = self._guids[view.agent_id], timestamp - timestamp % ticks.DAY
        if self._refused and (reason := self._refused.get((agent, day))):
            raise InvalidEventError(reason)
        edge = Edge(
            id_field[2:],
            self._guids[view.event_type],
            timestamp,
            day,
            self._nodes[b"".join(sources or destinations)],
            self._nodes[b"".join(destinations or sources)],
            # Of members with one key, jsonb keeps the last, as protobuf does.
            b",".join(map(self._members.__getitem__, view.properties[:])),
        )
        self.by_agent[agent].append(edge)
        self.days[agent, day] = None
        if name := view.agent_name:
            self.names.setdefault(agent, name)


def _guid(field: bytes) -> bytes:
    if len(field) != 18 or field[:2] != GUID_TAG:
        raise _UnusualFormError
    return field[2:]


def _in_usual_form(payload: bytes) -> bytes:
    by_agent, rejections = admit([(0, payload)])
    if rejections:
        raise InvalidEventError(rejections[0].reason)
    [[(_, _, admitted)]] = by_agent.values()
    event = ProvenanceEvent.FromString(admitted)
    event.DiscardUnknownFields()
    return event.SerializeToString()


def _property(entry: bytes) -> tuple[str, msgspec.Raw]:
    view = PropertyView.FromString(entry)
    return storable_key(view.key), msgspec.Raw(storable_value(value_of(view.value)))


def _json_member(entry: bytes) -> bytes:
    key, value = _property(entry)
    return msgspec.json.encode(key) + b":" + value


def _node(data: bytes, read_property: Callable[[bytes], tuple[str, msgspec.Raw]]) -> Node:
    view = ObjectView.FromString(data)
    identity, kind = view.persistent_identifier.value, view.object_type.value
    if len(identity) != 16:
        raise InvalidEventError("an object is unresolved: persistent_identifier is not 16 bytes")
    properties = dict(map(read_property, view.properties[:]))
    return Node(identity, kind if len(kind) == 16 else NIL_GUID, properties)
