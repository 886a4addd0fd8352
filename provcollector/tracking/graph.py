"""The Python API, on which `find` and `track` are built."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypedDict, Unpack
from uuid import UUID

from provcollector.errors import ProvCollectorError
from provcollector.events.types import EventType, ObjectType
from provcollector.pipeline.garbage import garbage_collection_paused
from provcollector.postgres.catalogue import connect_existing
from provcollector.postgres.connection import Connection, explained
from provcollector.settings import Settings
from provcollector.tracking import finding, nodes, search, story, times
from provcollector.tracking.conditions import Condition
from provcollector.tracking.edges import Flows, Hop, coverage
from provcollector.tracking.limits import MAX_EDGES, MAX_NODES
from provcollector.tracking.places import Place, Places
from provcollector.tracking.results import Direction, Edge, Match, Matches, Node, Step, Trace
from provcollector.tracking.search import Haul, Search
from provcollector.tracking.snapshot import Snapshot
from provcollector.tracking.times import Period, Time

# Text is an id, or a prefix that only one id has.
type Seed = Match | Node | UUID | str
type Directions = Literal["backward", "forward", "both"]
type Names = str | Iterable[str]


class Bounds(TypedDict, total=False):
    """What a search keeps to. Types are given by name or GUID."""

    # Where to look for the seeds.
    host: str | None
    since: Time | None
    until: Time | None
    # The most edges in a path.
    depth: int | None
    events: Names | None
    skip_events: Names | None
    objects: Names | None
    skip_objects: Names | None
    max_nodes: int
    max_edges: int


class Graph:
    """Reads a database's graph. Each call sees it as it was at one moment."""

    def __init__(self, conn: Connection) -> None:
        self._conn = conn
        self._snapshot: Snapshot | None = None

    @classmethod
    def open(cls, settings: Settings | None = None, case: str | None = None) -> Self:
        return cls(connect_existing(settings or Settings(), case))

    def close(self) -> None:
        self._conn.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """Makes all the calls inside it see the same moment."""
        with explained("read the graph"):
            if self._snapshot:
                yield self._snapshot
                return
            try:
                with Snapshot.take(self._conn) as self._snapshot:
                    yield self._snapshot
            finally:
                self._snapshot = None

    def find(
        self,
        text: str | None = None,
        *,
        type: Names | None = None,
        host: str | None = None,
        where: Mapping[str, object] | Iterable[tuple[str, object]] | None = None,
        parent: Seed | None = None,
        since: Time | None = None,
        until: Time | None = None,
        limit: int | None = None,
    ) -> Matches:
        """The nodes that meet every condition given."""
        condition = Condition(where.items() if isinstance(where, Mapping) else where or (), text)
        during = times.period(since, until)
        with self.snapshot() as snapshot:
            agents: Collection[int] = snapshot.agents_of(host)
            among = None
            if parent is not None:
                [(id, agents)] = _locate(snapshot, [parent], host).items()
                among = nodes.children(snapshot, agents, id)
            types = snapshot.type_ids(ObjectType, _names(type)) if type else None
            return finding.find(
                snapshot, agents, condition, types=types, among=among, during=during, limit=limit
            )

    def track(
        self,
        seeds: Seed | Iterable[Seed],
        direction: Directions = "backward",
        **bounds: Unpack[Bounds],
    ) -> Trace:
        """All that could have affected the seeds (backward), or that they could have (forward)."""
        with self.snapshot() as snapshot, garbage_collection_paused():
            # No variable holds the search, so that it is freed before the collector resumes.
            return _Query.of(snapshot, seeds, bounds).track(direction)

    def path(
        self, start: Seed, end: Seed, direction: Directions = "both", **bounds: Unpack[Bounds]
    ) -> Trace:
        """A chain of flows with the fewest edges. Forward means from `start` to `end`."""
        with self.snapshot() as snapshot:
            query = _Query.of(snapshot, start, bounds)
            [goal] = map(query.flows.places.of, _locate(snapshot, [end], bounds.get("host")))
            found = next((one for one in query.search(direction, goal) if goal in one.best), None)
            if found is None:
                why = f" before the search was {query.haul.cut}" if query.haul.cut else ""
                raise ProvCollectorError(
                    f"found no path between {query.haul.seeds[0].id} and {goal.id}{why}"
                )
            steps = list(found.best[goal].hops())[::-1]
            query.haul = Haul(query.haul.seeds, len(steps) + 1, len(steps))
            query.haul.take(steps)
            asked = {"direction": found.direction, "to": str(goal.id)}
            return query.trace(asked, {found.direction: steps})

    def ancestry(self, seeds: Seed | Iterable[Seed], **bounds: Unpack[Bounds]) -> Trace:
        """A process's parents, and theirs. For another node, those of whatever wrote to it."""
        with self.snapshot() as snapshot:
            query = _Query.of(snapshot, seeds, bounds)
            flows, haul = query.flows, query.haul
            start = snapshot.id_of(EventType.ProcessStart)
            starts = replace(flows, events=[kind for kind in flows.events if kind == start])
            found = flows.places.nodes(haul.seeds)
            objects = {seed for seed in haul.seeds if found[seed.id].type != ObjectType.Process}
            steps = search.climb(flows, starts, objects, query.during, haul, bounds.get("depth"))
            return query.trace({"direction": "backward", "ancestry": True}, {"backward": steps})


@dataclass
class _Query:
    bounds: Bounds
    flows: Flows
    during: Period
    haul: Haul

    @classmethod
    def of(cls, snapshot: Snapshot, seeds: Seed | Iterable[Seed], bounds: Bounds) -> Self:
        if unknown := bounds.keys() - Bounds.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        given: dict[str, Any] = {"max_nodes": MAX_NODES, "max_edges": MAX_EDGES, **bounds}
        for key in ("events", "skip_events", "objects", "skip_objects"):
            given[key] = _names(given.get(key)) or None
        for key, least in (("depth", 0), ("max_nodes", 1), ("max_edges", 1)):
            if given.get(key) is not None and given[key] < least:
                raise ProvCollectorError(f"{key} must be at least {least}")
        during = times.period(bounds.get("since"), bounds.get("until"))
        events = _chosen(snapshot, EventType, given["events"], given["skip_events"])
        objects = _chosen(snapshot, ObjectType, given["objects"], given["skip_objects"])
        several = [seeds] if isinstance(seeds, Match | Node | UUID | str) else list(seeds)
        if not several:
            raise ProvCollectorError("there is no node to start from")
        located = _locate(snapshot, several, bounds.get("host"))
        agents = {agent for holders in located.values() for agent in holders}
        places = Places(snapshot, agents)
        flows = Flows(places, snapshot.names if events is None else events, objects)
        haul = Haul([places.of(id) for id in located], given["max_nodes"], given["max_edges"])
        return cls(Bounds(**given), flows, during, haul)  # type: ignore[typeddict-item]

    def track(self, direction: Directions) -> Trace:
        steps = {one.direction: story.tell(one) for one in self.search(direction)}
        return self.trace({"direction": direction}, steps)

    def search(self, direction: Directions, goal: Place | None = None) -> list[Search]:
        if direction not in ("backward", "forward", "both"):
            raise ProvCollectorError(
                f"the direction {direction!r} is not backward, forward or both"
            )
        ways: list[Direction] = ["backward", "forward"] if direction == "both" else [direction]
        searches = [Search(self.flows, way, self.during, self.haul) for way in ways]
        search.run(searches, self.haul, self.bounds.get("depth"), goal)
        return searches

    def trace(self, asked: dict[str, Any], steps: dict[Direction, list[Hop]]) -> Trace:
        places, haul = self.flows.places, self.haul
        asked |= {key: value for key, value in self.bounds.items() if value is not None}
        asked |= {key: times.iso(end) for key, end in self.during._asdict().items() if key in asked}
        found = places.nodes(haul.nodes)
        edges = [haul.edges[key] for key in sorted(haul.edges)]
        return Trace(
            query=asked,
            seeds=[seed.id for seed in haul.seeds],
            nodes=found,
            edges=edges,
            steps={
                way: {hop.far.id: Step(hop.near.id, hop.edge) for hop in hops}
                for way, hops in steps.items()
            },
            cut=haul.cut,
            coverage=coverage(places.snapshot, places.agents),
            unstarted=self._unstarted(found, edges),
        )

    def _unstarted(self, found: dict[UUID, Node], edges: list[Edge]) -> list[UUID]:
        places, start, process = self.flows.places, EventType.ProcessStart, ObjectType.Process
        seen = {edge.destination.int for edge in edges if edge.type == start}
        others = [id for id, node in found.items() if node.type == process and id.int not in seen]
        started = nodes.first_times(places.snapshot, places.agents, others, start)
        return [id for id in others if id not in started]


def _names(names: Names | None) -> list[str]:
    lists = [names] if isinstance(names, str) else names or ()
    return [name.strip() for listed in lists for name in listed.split(",")]


def _chosen(
    snapshot: Snapshot,
    kinds: type[EventType | ObjectType],
    only: list[str] | None,
    skipped: list[str] | None,
) -> set[int] | None:
    if not (only or skipped):
        return None
    chosen = snapshot.type_ids(kinds, only) if only else set(snapshot.names)
    return chosen - snapshot.type_ids(kinds, skipped or ())


def _locate(snapshot: Snapshot, seeds: list[Seed], host: str | None) -> dict[UUID, set[int]]:
    bare = [seed.node if isinstance(seed, Match) else seed for seed in seeds]
    agents = snapshot.agents_of(host)
    # Nodes say where they are, which spares a look at every other host.
    hosts = {seed.host if isinstance(seed, Node) else None for seed in bare}
    if None not in hosts:
        agents = [agent for agent in agents if snapshot.names[agent] in hosts]
    ids = (str(seed.id if isinstance(seed, Node) else seed) for seed in bare)
    return nodes.locate(snapshot, agents, ids)
