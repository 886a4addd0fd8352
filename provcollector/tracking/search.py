"""Follows flows whose times never decrease, a whole frontier at a time."""

from collections.abc import Collection, Iterator
from operator import attrgetter

import msgspec

from provcollector.tracking.edges import Flows, Hop
from provcollector.tracking.places import Place
from provcollector.tracking.results import Direction, Edge
from provcollector.tracking.times import Period


class Haul:
    """What the searches of one query have found between them, up to its limits."""

    def __init__(self, seeds: Collection[Place], max_nodes: int, max_edges: int) -> None:
        self._max_nodes = max_nodes
        self.max_edges = max_edges
        self.seeds = list(seeds)[:max_nodes]
        self.nodes = dict.fromkeys(self.seeds)
        self.edges: dict[int, Edge] = {}
        self.cut: str | None = None
        if len(seeds) > max_nodes:
            self._stop_at(max_nodes, "nodes")

    def take(self, hops: list[Hop]) -> list[Hop]:
        """Returns those that came before a limit was met."""
        nodes, edges = self.nodes, self.edges
        for taken, hop in enumerate(hops):
            if len(edges) >= self.max_edges and hop.key not in edges:
                self._stop_at(self.max_edges, "edges")
                return hops[:taken]
            if hop.far not in nodes:
                if len(nodes) >= self._max_nodes:
                    self._stop_at(self._max_nodes, "nodes")
                    return hops[:taken]
                nodes[hop.far] = None
            edges[hop.key] = hop.edge
        return hops

    def _stop_at(self, limit: int, things: str) -> None:
        self.cut = f"cut at the limit of {limit:,} {things}"


class Reach(msgspec.Struct, frozen=True):
    """A path from a seed to a node."""

    # A path can go on over any edge whose time, multiplied by the search's sign, is at most this.
    slack: int
    hop: Hop | None = None
    before: "Reach | None" = None

    def hops(self) -> Iterator[Hop]:
        """From the node to the seed."""
        reach: Reach | None = self
        while reach and reach.hop:
            yield reach.hop
            reach = reach.before


class Search:
    """After n rounds it holds every path of up to n edges.

    A node that is reached again with more slack is expanded again, over only the time gained, so
    no edge is read twice.
    """

    def __init__(self, flows: Flows, direction: Direction, during: Period, haul: Haul) -> None:
        self._flows = flows
        self._haul = haul
        self.direction: Direction = direction
        self.sign = 1 if direction == "backward" else -1
        self._least_slack, most = sorted(self.sign * end for end in during)
        self.best = dict.fromkeys(haul.seeds, Reach(most))
        self.hops: list[Hop] = []
        # The nodes to expand, each with the slack from which it has yet to be.
        self.frontier = dict.fromkeys(haul.seeds, self._least_slack)

    def advance(self) -> None:
        best, sign = self.best, self.sign
        expanded = {place: best[place] for place in self.frontier}
        periods = {
            place: (low, best[place].slack) if sign > 0 else (-best[place].slack, -low)
            for place, low in self.frontier.items()
        }
        room = self._haul.max_edges - len(self.hops)
        hops = self._flows.beyond(self.direction, periods, room + 1)
        # Nearest in time first, so that a node improves once a round.
        hops.sort(key=attrgetter("key"), reverse=sign > 0)
        hops = self._haul.take(hops)
        self.hops += hops
        self.frontier = {}
        for hop in hops:
            slack = sign * hop.edge.timestamp
            known = best.get(hop.far)
            if known is None or slack > known.slack:
                self.frontier[hop.far] = known.slack + 1 if known else self._least_slack
                best[hop.far] = Reach(slack, hop, expanded[hop.near])


def run(searches: list[Search], haul: Haul, depth: int | None, goal: Place | None = None) -> None:
    """In turns, so that at a limit each has had its share."""
    rounds = 0
    while rounds != depth and (unfinished := [search for search in searches if search.frontier]):
        for search in unfinished:
            if haul.cut or goal in haul.nodes:
                return
            search.advance()
        rounds += 1


def climb(
    flows: Flows, starts: Flows, objects: set[Place], during: Period, haul: Haul, depth: int | None
) -> list[Hop]:
    """Goes backward over any flow from `objects`, and from other nodes over `starts` alone.

    It ignores the order of times: a parent is a parent, even if the clock was set back.
    """
    steps: dict[Place, Hop] = {}
    seeds = set(haul.seeds)
    frontier, rounds = haul.seeds, 0
    while frontier and rounds != depth and not haul.cut:
        hops = []
        for way, some in ((flows, objects & {*frontier}), (starts, {*frontier} - objects)):
            if some:
                hops += way.beyond("backward", dict.fromkeys(some, during), haul.max_edges + 1)
        frontier, rounds = [], rounds + 1
        for hop in haul.take(sorted(hops, key=attrgetter("key"), reverse=True)):
            if hop.far not in steps and hop.far not in seeds:
                steps[hop.far] = hop
                frontier.append(hop.far)
    return list(steps.values())
