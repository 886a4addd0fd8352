"""Each host's imported events, kept in the database in processing order."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import NamedTuple
from uuid import UUID

import msgspec
from psycopg.rows import class_row

from provcollector.errors import ProvCollectorError
from provcollector.events import ticks
from provcollector.events.admission import EARLIEST, LATEST
from provcollector.importers.mappings.audit import draft_id
from provcollector.ingest import records
from provcollector.ingest.recipe import can_continue, recipe
from provcollector.ingest.sorting import ExternalSort, blocks
from provcollector.postgres.connection import Connection
from provcollector.postgres.graph import GraphWriter, lock_agents
from provcollector.postgres.queries import load_queries
from provcollector.settings import ProcessorSettings

VERSION = 1

_SQL = load_queries(__file__)
# A block of events is also a batch for the dataflow.
_EVENT_BLOCK_BYTES = 1 << 20
_EVENT_BLOCK_DAYS = 20
_LOOKUP_BYTES = 2 << 20

_encode = msgspec.msgpack.encode
_decode_events = msgspec.msgpack.Decoder(list[bytes]).decode
_decode_ids = msgspec.msgpack.Decoder(dict[bytes, bytes]).decode


class LiveRowsError(Exception):
    """A rebuild would delete edges that the host's history cannot make again.

    Its message says why the rebuild was needed.
    """


class Merged(NamedTuple):
    new_events: int
    rebuilt_because: str | None
    is_new_host: bool


@dataclass
class Host:
    """A row of `import_hosts`."""

    agent: UUID
    version: int
    recipe: str
    events: int = 0
    resolved: int = 0
    last_key: bytes = b""
    resolved_key: bytes = b""
    first_day: int = LATEST
    last_day: int = EARLIEST

    def __post_init__(self) -> None:
        if self.version > VERSION:
            raise ProvCollectorError(
                f"host {self.agent} was imported by a newer ProvCollector (format {self.version}, "
                f"this one reads {VERSION}); upgrade it"
            )


class Histories:
    """The caller must hold the ingest lock."""

    def __init__(self, conn: Connection, writer: GraphWriter, settings: ProcessorSettings) -> None:
        self._conn = conn
        self._writer = writer
        self._recipe = recipe(settings)
        self._can_continue = can_continue(settings)

    def merge(self, agent: bytes, sorted_claims: Iterable[bytes]) -> Merged:
        """Adds the events that a host lacks, all or none. Raises LiveRowsError."""
        with self._conn.transaction(), closing(ExternalSort()) as fresh:
            uuid = UUID(bytes=agent)
            [host] = self._hosts(_SQL["host"], uuid) or [Host(uuid, VERSION, self._recipe)]
            is_new_host = not host.events
            added, replaced = self._take_unknown(host, sorted_claims, fresh)
            first = next(iter(fresh), None)
            reason = None
            if host.recipe != self._recipe:
                reason = "the settings changed"
            elif replaced:
                reason = "another copy of a stored event took its place"
            elif first and records.sort_key(first) < host.last_key:
                reason = "earlier events arrived"
            elif (
                host.resolved and (first or host.resolved < host.events) and not self._can_continue
            ):
                reason = "a processor cannot go on from where it stopped"
            if reason:
                self._rebuild(host, fresh, reason)
            elif first:
                self._append(host, fresh)
        return Merged(added, reason, is_new_host)

    def edge_count(self, agent: bytes) -> int:
        [(count,)] = self._conn.execute(_SQL["edge_count"], [self._agent_id(UUID(bytes=agent))])
        return int(count)

    def unresolved(self) -> list[Host]:
        """The hosts whose graph lags their history. Some may be left from a killed run."""
        return self._hosts(_SQL["unresolved_hosts"], self._recipe)

    def read(self, host: Host, position: int) -> Iterator[list[bytes]]:
        """The blocks of records from `position` on. No query stays open between two of them."""
        while position < host.events:
            [(packed,)] = self._conn.execute(_SQL["events_at"], [host.agent, position], binary=True)
            block = _decode_events(zlib.decompress(packed))
            position += len(block)
            yield block

    def _agent_id(self, agent: UUID) -> int | None:
        """Asked for apart: with a subquery for it, a statement locks every host's partitions."""
        [(found,)] = self._conn.execute(_SQL["agent_id"], [agent])
        return None if found is None else int(found)

    def _hosts(self, query: str, parameter: object) -> list[Host]:
        return self._conn.cursor(row_factory=class_row(Host)).execute(query, [parameter]).fetchall()

    def _take_unknown(
        self, host: Host, sorted_claims: Iterable[bytes], fresh: ExternalSort
    ) -> tuple[int, int]:
        """Indexes the claims that are new or beat a stored one, and puts their records in `fresh`.

        Returns how many there were of each kind.
        """
        added = replaced = 0
        for claims in blocks(records.winners(sorted_claims), _LOOKUP_BYTES):
            variants = dict(
                zip(map(records.claimed_id, claims), map(records.variant, claims), strict=True)
            )
            stored = self._stored_variants(host, list(variants)) if host.events else {}
            added += len(variants) - len(stored)
            for event_id, variant in stored.items():
                if variants[event_id] < variant:
                    replaced += 1
                else:
                    del variants[event_id]
            if stored:
                claims = [claim for claim in claims if records.claimed_id(claim) in variants]
            if claims:
                row = [host.agent, min(variants), max(variants), _encode(variants)]
                self._conn.execute(_SQL["add_ids"], row)
                fresh.extend(list(map(records.claimed_record, claims)))
        return added, replaced

    def _stored_variants(self, host: Host, sorted_ids: list[bytes]) -> dict[bytes, bytes]:
        wanted = set(sorted_ids)
        found: dict[bytes, bytes] = {}
        bounds = [host.agent, sorted_ids[0], sorted_ids[-1]]
        for (packed,) in self._conn.cursor().stream(_SQL["ids_between"], bounds, binary=True):
            variants = _decode_ids(packed)
            found |= {event_id: variants[event_id] for event_id in variants.keys() & wanted}
        return found

    def _append(self, host: Host, sorted_records: Iterable[bytes]) -> None:
        for block, days in _event_blocks(sorted_records):
            packed = zlib.compress(_encode(block), level=1)
            self._conn.execute(_SQL["add_events"], [host.agent, host.events, packed])
            host.events += len(block)
            host.last_key = records.sort_key(block[-1])
            host.first_day = min(host.first_day, min(days) * ticks.DAY)
            host.last_day = max(host.last_day, max(days) * ticks.DAY)
        self._conn.execute(_SQL["save_host"], asdict(host))

    def _rebuild(self, host: Host, fresh: Iterable[bytes], reason: str) -> None:
        """Empties the host's graph and state, and stores its history anew."""
        # The live writer must not add an edge between the check and the clearing.
        lock_agents(self._conn, [host.agent.bytes])
        if self._has_foreign_edges(host):
            raise LiveRowsError(reason)
        self._writer.clear_agent(host.agent.bytes)
        with closing(ExternalSort()) as claims, closing(ExternalSort()) as merged:
            for part in (self.read(host, 0), blocks(fresh, _EVENT_BLOCK_BYTES)):
                for block in part:
                    claims.extend([records.to_claim(record) for record in block])
            forget_history(self._conn, host.agent)
            emptied = Host(host.agent, VERSION, self._recipe)
            self._take_unknown(emptied, claims, merged)
            self._append(emptied, merged)

    def _has_foreign_edges(self, host: Host) -> bool:
        with self._conn.cursor("edge_ids", binary=True) as edges:
            edges.execute(_SQL["edge_ids"], [self._agent_id(host.agent)])
            while ids := [event_id for (event_id,) in edges.fetchmany(50_000)]:
                drafts = list(map(draft_id, ids))
                stored = self._stored_variants(host, sorted(ids + drafts))
                if any(
                    i not in stored and d not in stored for i, d in zip(ids, drafts, strict=True)
                ):
                    return True
        return False


def forget_history(conn: Connection, agent: UUID) -> None:
    """Deletes a host's events and identities, but not its graph. Needs the ingest lock."""
    conn.execute(_SQL["forget_host"], {"agent": agent})


def _event_blocks(sorted_records: Iterable[bytes]) -> Iterator[tuple[list[bytes], set[int]]]:
    """A block is committed whole, and each of its days takes locks, of which a server has few."""
    for block in blocks(sorted_records, _EVENT_BLOCK_BYTES):
        start, days = 0, set[int]()
        for index, day in enumerate(records.days(block)):
            if day not in days:
                if len(days) == _EVENT_BLOCK_DAYS:
                    yield block[start:index], days
                    start, days = index, set()
                days.add(day)
        yield block[start:], days
