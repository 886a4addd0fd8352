"""Reads the edges that carry information to or from a set of nodes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import msgspec

from provcollector.events import ticks
from provcollector.events.flows import INWARD, NO_FLOW
from provcollector.postgres.queries import load_queries
from provcollector.tracking.places import Place, Places
from provcollector.tracking.results import Direction, Edge
from provcollector.tracking.snapshot import Snapshot, array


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
        # In the order of the indexes.
        nears = sorted(frontier, key=attrgetter("id.int"))
        places.load(nears)
        values = {
            "by_source": list(by_source),
            "by_destination": list(by_destination),
            "objects": None if self.objects is None else list(self.objects),
        }
        parts = (values | part for part in self._by_day(direction, nears, frontier))
        rows = snapshot.first_rows(limit, _SQL["beyond"], parts)
        hops, names, decode = [], snapshot.names, msgspec.json.decode
        for number, other, id, kind, timestamp, properties in rows:
            near, far = nears[number], places.of(other)
            source, destination = (near.id, far.id) if kind in by_source else (far.id, near.id)
            edge = Edge(id, names[kind], timestamp, source, destination, decode(properties))
            hops.append(Hop(near, far, edge, timestamp << 256 | id.int << 128 | source.int))
        return hops

    def _by_day(
        self, direction: Direction, nears: list[Place], periods: Mapping[Place, tuple[int, int]]
    ) -> Iterator[dict[str, Any]]:
        """Each part is for one partition, and names only nodes that can have edges in it."""
        agents = self.places.snapshot.agents
        everywhere = [(agent, day) for agent in self.places.agents for day in agents[agent].days]
        probes = defaultdict(list)
        for number, near in enumerate(nears):
            low, high = periods[near]
            for agent, day in near.days or everywhere:
                if low - ticks.DAY < day <= high:
                    probes[day, agent].append((number, near.id, low, high))
        # The days nearest to the seeds' come first, so they are the ones kept at a limit.
        for day, agent in sorted(probes, reverse=direction == "backward"):
            columns = map(array, zip(*probes[day, agent], strict=True))
            part = dict(zip(("numbers", "nodes", "lows", "highs"), columns, strict=True))
            yield {"agent": agent, "day": day, **part}


def coverage(snapshot: Snapshot, agents: Collection[int]) -> dict[str, list[str]]:
    """The event types that each host's logs hold."""
    types: dict[str, set[str]] = {}
    for agent in agents:
        found = types.setdefault(snapshot.names[agent], set())
        found.update(snapshot.names[kind] for (kind,) in snapshot.rows(_SQL["types"], [agent], {}))
    return {host: sorted(found) for host, found in sorted(types.items())}
