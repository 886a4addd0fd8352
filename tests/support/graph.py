"""The stored graph in a form that compares equal between databases."""

from typing import NamedTuple
from uuid import UUID


class NodeRow(NamedTuple):
    agent: UUID
    id: UUID
    timestamp: int
    type: UUID
    properties: dict


class EdgeRow(NamedTuple):
    agent: UUID
    id: UUID
    timestamp: int
    type: UUID
    source: UUID
    destination: UUID
    properties: dict


class Graph(NamedTuple):
    """Both lists are sorted by agent, id and timestamp."""

    nodes: list[NodeRow]
    edges: list[EdgeRow]


def read_graph(conn):
    def read(row_type, query):
        stored = conn.execute(query).fetchall()
        # Read after the rows, as a running writer may be adding types.
        guids = dict(conn.execute("SELECT id, guid FROM guid_lookups"))
        rows = [
            row_type(guids[agent], id, timestamp, guids[kind], *rest)
            for agent, id, timestamp, kind, *rest in stored
        ]
        return sorted(rows, key=lambda row: (row.agent.int, row.id.int, row.timestamp))

    return Graph(
        read(NodeRow, "SELECT agent_id, id, timestamp, object_type_id, properties FROM nodes"),
        read(
            EdgeRow,
            "SELECT agent_id, id, timestamp, event_id, source_id, destination_id, properties"
            " FROM edges",
        ),
    )
