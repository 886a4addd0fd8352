"""Reads a changelog partition and sends its state down the flow, ahead of any raw event."""

import logging
import time
from collections import defaultdict
from typing import NamedTuple
from uuid import uuid4

from confluent_kafka import Message

from provcollector.counters import counters
from provcollector.identity.records import CLOCK_KEY
from provcollector.kafka.changelog import NO_AGENT, Changes, Watermark
from provcollector.kafka.reader import PartitionReader
from provcollector.kafka.topics import PROCESSOR_GROUP, Cluster, Topic
from provcollector.kafka.transactions import TransactionalProducer
from provcollector.monitoring import metrics
from provcollector.pipeline.items import Batch
from provcollector.settings import ProcessorSettings, Settings

_RECORDS_PER_READ = 5_000
_COST = "each object that is still alive gets a second node"

log = logging.getLogger(__name__)


def _warn_of_forgetting(settings: ProcessorSettings) -> None:
    if settings.identity_store == "inmemory" and not settings.enable_identity_changelog:
        log.warning(
            "EnableIdentityChangelog is false: stored identities are deleted and no new ones are "
            "stored, so after every restart %s",
            _COST,
        )
    elif settings.skip_identity_restore:
        log.warning(
            "SkipIdentityRestore is set: stored identities are deleted, so %s; unset it, or every "
            "restart will do the same",
            _COST,
        )


class Bookmark(NamedTuple):
    """Says that the state in a Bytewax snapshot includes the changelog up to a watermark record."""

    lineage: str
    offset: int
    # The run that wrote that record. If another is found there, the snapshot is not to be trusted.
    run: str
    taken_at: float
    agents: tuple[bytes, ...]


class Restore:
    """Call `read` until `done`. With a good bookmark, only the changelog's tail is read."""

    def __init__(
        self, settings: Settings, cluster: Cluster, partition: int, bookmark: Bookmark | None
    ) -> None:
        processor = settings.event_processor
        if partition == 0:
            # Once for the whole cluster.
            _warn_of_forgetting(processor)
        on_server = processor.identity_store == "garnet"
        self._restores_identities = not processor.skip_identity_restore and (
            on_server or processor.enable_identity_changelog
        )
        # A server takes over the identities that it is sent, so they leave the changelog.
        self.keeps_identities = self._restores_identities and not on_server
        self.run = uuid4().hex
        self.watermark: Watermark | None = None
        self.watermark_offset = 0
        # The keys of stored identities that are to be deleted from the changelog.
        self.discarded: dict[bytes, set[bytes]] = defaultdict(set)
        self._settings = settings
        self._cluster = cluster
        self._partition = partition
        self._began = self._reported = time.monotonic()
        self._records = 0
        # The agents that have identities in what was read. Each has a clock beside them.
        self._resolved: set[bytes] = set()
        self._reader: PartitionReader | None = None
        # Fence first: after this, no earlier processor can add to what is about to be read.
        TransactionalProducer(settings.kafka, partition)
        self.end = cluster.end_offset(Topic.CHANGELOG, partition, committed=False)
        self._first = cluster.first_offset(Topic.CHANGELOG, partition)
        self._start(bookmark if bookmark and self._can_resume(bookmark) else None)

    @property
    def done(self) -> bool:
        return self._reader is None

    def read(self) -> list[Batch]:
        if self._reader is None:
            return []
        records = self._reader.read(_RECORDS_PER_READ)
        finished = self._reader.position >= self.end
        first_read = not self._records and (records or finished)
        if self.bookmark and first_read and not _begins_at(self.bookmark, records):
            self._reader.close()
            self._start(None)
            return []
        changes = Changes()
        for record in records:
            changes.apply(record.key(), record.value())
            if changes.watermark:
                self.watermark, changes.watermark = changes.watermark, None
                self.watermark_offset = record.offset() or 0
        self._records += len(records)
        counters["changelog_records_restored"] += len(records)
        self._show_remaining(self._reader.position)
        self._report(self._reader, finished)
        batches = self._batches(changes)
        if finished:
            self._warn_if_forgotten(self._reader)
            self._reader.close()
            self._reader = None
        return batches

    def _can_resume(self, bookmark: Bookmark) -> bool:
        if not (self.keeps_identities and self._first <= bookmark.offset < self.end):
            return False
        # Past this age, compaction may have removed tombstones that the snapshot has not seen.
        tombstone_life = int(self._cluster.config(Topic.CHANGELOG)["delete.retention.ms"]) / 1000
        return time.time() - bookmark.taken_at < tombstone_life

    def _start(self, bookmark: Bookmark | None) -> None:
        self.bookmark = bookmark
        self.lineage = bookmark.lineage if bookmark else self.run
        self.agents = set(bookmark.agents if bookmark else ())
        offset = bookmark.offset if bookmark else self._first
        self._show_remaining(offset)
        if offset < self.end:
            self._reader = PartitionReader(
                self._settings.kafka, PROCESSOR_GROUP, Topic.CHANGELOG, self._partition, offset
            )

    def _batches(self, changes: Changes) -> list[Batch]:
        if not self.keeps_identities:
            for agent, state in changes.state.items():
                self.discarded[agent].update(key for key, record in state.items() if record)
                self.discarded[agent].difference_update(k for k in state if state[k] is None)
        for agent, state in changes.state.items():
            if CLOCK_KEY in state:
                (self._resolved.add if state[CLOCK_KEY] else self._resolved.discard)(agent)
        agents = changes.state.keys() | changes.progress.keys()
        self.agents |= agents
        return [
            Batch(
                lineage=self.lineage,
                agent=agent,
                partition=self._partition,
                restored=changes.state.get(agent, {}) if self._restores_identities else {},
                restored_progress=changes.progress.get(agent),
            )
            for agent in agents
        ]

    def _warn_if_forgotten(self, reader: PartitionReader) -> None:
        resolves = "identityresolver" in map(str.lower, self._settings.event_processor.processors)
        read_all = self.keeps_identities and not self.bookmark
        if resolves and read_all and self.agents - {NO_AGENT} and not self._resolved:
            log.warning(
                "%s holds none of its agents' identities, so %s; were they on a Garnet server, or "
                "was EnableIdentityChangelog false?",
                reader.label,
                _COST,
            )

    def _show_remaining(self, offset: int) -> None:
        metrics.restore_remaining.labels(self._partition).set(max(self.end - offset, 0))

    def _report(self, reader: PartitionReader, finished: bool) -> None:
        now = time.monotonic()
        interval = self._settings.event_processor.restore_progress_interval.total_seconds()
        if finished:
            how = "on top of a snapshot" if self.bookmark else "in full"
            took = now - self._began
            log.info("restored %s %s: %d records in %.1f s", reader.label, how, self._records, took)
        elif now - self._reported >= interval:
            self._reported = now
            log.info("restoring %s: offset %d of %d", reader.label, reader.position, self.end)


def _begins_at(bookmark: Bookmark, records: list[Message]) -> bool:
    if not records or records[0].offset() != bookmark.offset:
        return False
    changes = Changes()
    changes.apply(records[0].key(), records[0].value())
    return changes.watermark is not None and changes.watermark.run == bookmark.run
