"""Compares a graph with what the simulator knows to be true."""

from uuid import UUID

from provcollector.events.provenance_pb2 import ProvenanceEvent
from tests.support.streams import assert_same_grouping

# An event's id, and the ids of its source and destination nodes.
type Edge = tuple[bytes, bytes, bytes]


def processed_edges(records):
    """The edges that ProcessedEvents' records stand for."""
    edges = []
    for record in records:
        event = ProvenanceEvent.FromString(record.value())
        source = event.source.persistent_identifier.value
        destination = event.destination.persistent_identifier.value
        if not event.HasField("destination"):
            destination = source
        edges.append((event.event_id.value, source, destination))
    return edges


def stored_edges(connection):
    query = "SELECT uuid_send(id), uuid_send(source_id), uuid_send(destination_id) FROM edges"
    return connection.execute(query, binary=True).fetchall()


def assert_true_graph(events, edges):
    """One edge per SimulatedEvent, and one node per real object."""
    by_id = {edge[0]: edge for edge in edges}
    assert len(by_id) == len(edges), f"{len(edges) - len(by_id)} edges are doubled"
    objects, nodes = [], []
    for event in events:
        edge = by_id.pop(event.event_id, None)
        assert edge, f"{_named(event)} has no edge"
        objects += (event.agent, event.source), (event.agent, event.destination)
        nodes += edge[1:]
    assert_same_grouping(objects, nodes)
    assert not by_id, f"{len(by_id)} edges have no event"


def _named(event):
    return f"{event.kind} {UUID(bytes=event.event_id)}"
