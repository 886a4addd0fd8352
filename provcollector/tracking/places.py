"""The nodes that one query has met."""

from collections.abc import Collection, Iterable
from uuid import UUID

import msgspec

from provcollector.postgres.queries import load_queries
from provcollector.tracking.results import Node
from provcollector.tracking.snapshot import Snapshot, array

_SQL = load_queries(__file__)


class Place(msgspec.Struct, eq=False, gc=False):
    """There is one for each node, so it hashes by identity, many times faster than its id."""

    id: UUID
    node: Node | None = None
    # The agent and day of each of its rows. It has no edge on any other.
    days: tuple[tuple[int, int], ...] = ()


class Places(dict[int, Place]):
    """By the number of their id."""

    def __init__(self, snapshot: Snapshot, agents: Collection[int]) -> None:
        self.snapshot = snapshot
        self.agents = agents

    def of(self, id: UUID) -> Place:
        place = self.get(id.int)
        if place is None:
            place = self[id.int] = Place(id)
        return place

    def load(self, places: Iterable[Place]) -> None:
        """Reads and merges the rows of those that have not been read."""
        ids = [place.id for place in places if place.node is None]
        if not ids:
            return
        names = self.snapshot.names
        rows = self.snapshot.rows(_SQL["rows"], self.agents, {"ids": array(ids)})
        for id, agent, day, kind, text in rows:
            place, properties = self[id.int], msgspec.json.decode(text)
            if place.node is not None:
                properties = place.node.properties | properties
            place.node = Node(place.id, names[kind], names[agent], properties)
            place.days += ((agent, day),)

    def nodes(self, places: Collection[Place]) -> dict[UUID, Node]:
        self.load(places)
        # An interrupted restore or a manual delete can leave an edge without its node.
        return {p.id: p.node or Node(p.id, "Unknown", "unknown", {}) for p in places}
