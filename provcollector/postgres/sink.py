"""The writer flow's sink: rows and consumed offsets, committed together."""

import sys
import time
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import msgspec
from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition
from psycopg.errors import OutOfMemory

from provcollector.counters import counters
from provcollector.errors import exits_on_error
from provcollector.monitoring import metrics
from provcollector.postgres.connection import Connection
from provcollector.postgres.graph import GraphBatch
from provcollector.postgres.offsets import ConsumedOffset
from provcollector.postgres.queries import load_queries
from provcollector.postgres.quota import claim_days
from provcollector.postgres.rows import AgentDay
from provcollector.postgres.session import Session
from provcollector.settings import Settings

BATCH_RECORDS = 20_000
BATCH_BYTES = 24 << 20
BATCH_SECONDS = 0.7
# Records come in bursts, one for each of the processor's commits, so a pause is a burst's end.
_QUIET_SECONDS = 0.1

_SQL = load_queries(__file__)
_COMMIT_THREADS = 2
# A new day takes about 14 locks. The rest leaves room for other transactions.
_LOCKS_PER_AGENT_DAY = 40
_RECORDS_PER_STEP = 50
# A commit thread needs the GIL each time that the server has room for more. At Python's default of
# 5 ms, the server runs dry while the next batch is being parsed.
_GIL_TURN_SECONDS = 0.0005


class Records(msgspec.Struct, frozen=True):
    """All that a partition holds from `start` up to `end`. With nothing in it, it is a tick."""

    origin: ConsumedOffset
    start: int
    end: int
    offsets: Sequence[int]
    values: Sequence[bytes]
    # Given for records that were rejected before they reached the writer.
    reasons: Sequence[str] | None
    # The source is stopping.
    last: bool = False

    def between(self, start: int, end: int) -> "Records":
        kept = slice(bisect_left(self.offsets, start), bisect_left(self.offsets, end))
        reasons = self.reasons and self.reasons[kept]
        return Records(self.origin, start, end, self.offsets[kept], self.values[kept], reasons)

    def steps(self, size: int) -> list["Records"]:
        cuts = self.offsets[size::size]
        return list(map(self.between, [self.start, *cuts], [*cuts, self.end]))


def origin_key(records: Records) -> str:
    return str(records.origin)


class _Batch:
    """Consecutive records of one partition, on their way into one transaction."""

    def __init__(self, settings: Settings, refused: Mapping[AgentDay, str] = {}) -> None:
        self._settings = settings
        self.graph = GraphBatch(settings.event_processor.identity_retention, refused)
        self.parts: list[Records] = []
        self._began = self._grew = time.monotonic()
        self._records = self._bytes = 0

    def add(self, records: Records) -> None:
        self.parts.append(records)
        self._grew = time.monotonic()
        self._records += len(records.values)
        self._bytes += sum(map(len, records.values))
        if records.reasons is None:
            self.graph.add(records.values)
            return
        for offset, value, why in zip(
            records.offsets, records.values, records.reasons, strict=True
        ):
            self.graph.reject(why, value, f"{records.origin}@{offset} ({records.origin.topic_id})")

    def is_full(self, most_agent_days: int) -> bool:
        return (
            self._records >= BATCH_RECORDS
            or self._bytes >= BATCH_BYTES
            or len(self.graph.edges.days) >= most_agent_days
        )

    def is_due(self) -> bool:
        now = time.monotonic()
        return now - self._began >= BATCH_SECONDS or now - self._grew >= _QUIET_SECONDS

    def commit(self, conn: Connection) -> None:
        try:
            self._commit_whole(conn)
        except OutOfMemory:
            # The lock table is full. It is shared, so no size of batch is sure to fit.
            offsets = [offset for records in self.parts for offset in records.offsets]
            if len(offsets) < 2:
                raise
            middle = offsets[len(offsets) // 2]
            self._between(self.parts[0].start, middle).commit(conn)
            self._between(middle, self.parts[-1].end).commit(conn)

    def _commit_whole(self, conn: Connection) -> None:
        """Writes only what lies past the stored offset, so it may be repeated or raced."""
        origin, start, end = self.parts[0].origin, self.parts[0].start, self.parts[-1].end
        with conn.transaction():
            stored = origin.read(conn, at_least=start, lock=True)
            if stored >= end:
                return
            graph = self.graph if stored == start else self._between(stored, end).graph
            if refused := claim_days(conn, graph.edges.days):
                graph = self._between(stored, end, refused).graph
            graph.write(conn)
            origin.advance(conn, end)
        # The processor has counted what it rejected itself.
        if self.parts[0].reasons is None:
            written = len(graph.edges)
            rejected = len(graph) - written
            counters["events_written"] += written
            counters["events_rejected"] += rejected

    def _between(self, start: int, end: int, refused: Mapping[AgentDay, str] = {}) -> "_Batch":
        part = _Batch(self._settings, refused)
        for records in self.parts:
            if records.start < end and start < records.end:
                part.add(records.between(max(start, records.start), min(end, records.end)))
        return part


class PostgresSink(FixedPartitionedSink[Records, None]):
    """Takes `Records` keyed by `origin_key`. It keeps nothing in Bytewax's snapshots."""

    def __init__(self, settings: Settings, origins: Sequence[str]) -> None:
        self.settings = settings
        self._indexes = {name: index for index, name in enumerate(sorted(origins))}
        self._session = Session(settings)
        [(locks,)] = self._session.run(
            "read the server's limits",
            lambda conn: conn.execute(_SQL["lock_table_size"]).fetchall(),
        )
        self.most_agent_days: int = locks // _LOCKS_PER_AGENT_DAY
        # The server writes one batch while the next is read and parsed.
        self._committers = ThreadPoolExecutor(_COMMIT_THREADS)
        sys.setswitchinterval(_GIL_TURN_SECONDS)

    def list_parts(self) -> list[str]:
        return list(self._indexes)

    def part_fn(self, item_key: str) -> int:
        return self._indexes[item_key]

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> "_SinkPartition":
        return _SinkPartition(self)

    def start_commit(self, batch: _Batch) -> Future[None]:
        return self._committers.submit(self._commit, batch)

    @exits_on_error
    def _commit(self, batch: _Batch) -> None:
        with metrics.commit_seconds.time():
            self._session.run("write the graph", batch.commit)


class _SinkPartition(StatefulSinkPartition[Records, None]):
    def __init__(self, sink: PostgresSink) -> None:
        self._sink = sink
        self._batch: _Batch | None = None
        self._committing: Future[None] | None = None

    def write_batch(self, values: list[Records]) -> None:
        for records in values:
            if records.start < records.end:
                for step in records.steps(_RECORDS_PER_STEP):
                    self._add(step)
            if records.last:
                self._start_commit()
                self._finish_commit()
        if self._batch and self._batch.is_due():
            self._start_commit()

    def snapshot(self) -> None:
        return None

    def _add(self, records: Records) -> None:
        self._batch = self._batch or _Batch(self._sink.settings)
        self._batch.add(records)
        if self._batch.is_full(self._sink.most_agent_days):
            self._start_commit()

    def _start_commit(self) -> None:
        self._finish_commit()
        if self._batch:
            self._committing = self._sink.start_commit(self._batch)
            self._batch = None

    def _finish_commit(self) -> None:
        if self._committing:
            self._committing.result()
