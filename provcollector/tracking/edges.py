"""Reads the edges that carry information to or from a set of nodes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

import msgspec

from provcollector.events.flows import INWARD, NO_FLOW
from provcollector.postgres.queries import load_queries
from provcollector.tracking.places import Place, Places
from provcollector.tracking.results import Direction, Edge
from provcollector.tracking.snapshot import Snapshot, array
from provcollector.tracking.times import Period


class Hop(msgspec.Struct, frozen=True, gc=False):
    """An edge, taken from a node that has been reached to one that is further from the seeds."""

    near: Place
    far: Place
    edge: Edge
    # The edge's time, id and source as one number to sort by. Two hosts can share the first two.
    key: int


_SQL = load_queries(__file__)


@dataclass(frozen=True)
class Flows:
    """Those over some event types, and to some object types (None is all)."""

    places: Places
    events: Collection[int]
    objects: Collection[int] | None = None

    def beyond(
        self, direction: Direction, frontier: Mapping[Place, tuple[int, int]], limit: int
    ) -> list[Hop]:
        """Up to `limit` hops from the frontier's nodes, each within that node's period."""
        places, snapshot = self.places, self.places.snapshot
        flowing = set(self.events) - {snapshot.id_of(kind) for kind in NO_FLOW}
        inward = flowing & {snapshot.id_of(kind) for kind in INWARD}
        outward = flowing - inward
        by_source, by_destination = (
            (inward, outward) if direction == "backward" else (outward, inward)
        )
        nears, lows, highs = self._narrowed(frontier)
        if not nears:
            return []
        values = {
            "nodes": array([near.id for near in nears]),
            "lows": array(lows),
            "highs": array(highs),
            "by_source": list(by_source),
            "by_destination": list(by_destination),
            "objects": None if self.objects is None else list(self.objects),
            "limit": limit,
        }
        rows = snapshot.rows(_SQL["beyond"], places.agents, values, Period(min(lows), max(highs)))
        hops, names, decode = [], snapshot.names, msgspec.json.decode
        for number, other, id, kind, timestamp, properties in islice(rows, limit):
            near, far = nears[number - 1], places.of(other)
            source, destination = (near, far) if kind in by_source else (far, near)
            edge = Edge(id, names[kind], timestamp, source.id, destination.id, decode(properties))
            hops.append(Hop(near, far, edge, timestamp << 256 | id.int << 128 | source.id.int))
        return hops

    def _narrowed(
        self, frontier: Mapping[Place, tuple[int, int]]
    ) -> tuple[list[Place], list[int], list[int]]:
        """Keeps each node to its own days, and puts them in the order of the indexes."""
        self.places.load(frontier)
        nears, lows, highs = [], [], []
        for place in sorted(frontier, key=attrgetter("id.int")):
            low, high = frontier[place]
            if low <= place.until and place.since <= high:
                nears.append(place)
                lows.append(max(low, place.since))
                highs.append(min(high, place.until))
        return nears, lows, highs


def coverage(snapshot: Snapshot, agents: Collection[int]) -> dict[str, list[str]]:
    """The event types that each host's logs hold."""
    types: dict[str, set[str]] = {}
    for agent in agents:
        found = types.setdefault(snapshot.names[agent], set())
        found.update(snapshot.names[kind] for (kind,) in snapshot.rows(_SQL["types"], [agent], {}))
    return {host: sorted(found) for host, found in sorted(types.items())}
