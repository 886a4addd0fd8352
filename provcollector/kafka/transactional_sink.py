"""Commits each raw partition's output, state and position in one Kafka transaction."""

import time
from collections import defaultdict

from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition
from msgspec.structs import replace

from provcollector.counters import counters
from provcollector.errors import exits_on_error
from provcollector.events.admission import Rejection
from provcollector.kafka import changelog
from provcollector.kafka.reader import PartitionReader
from provcollector.kafka.receipts import GroupNote, Receipt, Session, Settlement
from provcollector.kafka.topics import PROCESSOR_GROUP, Cluster, Topic
from provcollector.kafka.transactions import FencedError, TransactionalProducer
from provcollector.monitoring import metrics
from provcollector.ordering.progress import Progress
from provcollector.pipeline.items import Outcome
from provcollector.settings import Settings

# Reading this much brings a commit forward, which bounds memory and lets the source read on.
COMMIT_BYTES = 8 << 20
# Kafka forgets an idle transactional id, and an idle group's offsets, after a week.
_KEEP_ALIVE_SECONDS = 3600


class TransactionalSink(FixedPartitionedSink[Outcome, None]):
    def __init__(self, settings: Settings, cluster: Cluster) -> None:
        self._settings = settings
        self._cluster = cluster
        self._partitions = cluster.require(Topic.RAW).partitions

    def list_parts(self) -> list[str]:
        # Bytewax indexes the names in text order.
        return [f"{partition:05}" for partition in range(self._partitions)]

    def part_fn(self, item_key: str) -> int:
        return int(item_key.partition(":")[0])

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> "_Committer":
        return _Committer(self._settings, self._cluster, int(for_part))


class _AgentOutput:
    """What one agent has produced since the last commit."""

    def __init__(self) -> None:
        self.events: list[bytes] = []
        self.rejections: list[Rejection] = []
        self.changes: dict[bytes, bytes | None] = {}
        self.progress: Progress | None = None

    def add(self, outcome: Outcome, discarded: tuple[bytes, ...]) -> None:
        self.events += outcome.events
        self.rejections += outcome.rejections
        self.changes |= dict.fromkeys(discarded)
        self.changes |= outcome.changes
        self.progress = outcome.progress or self.progress


class _Committer(StatefulSinkPartition[Outcome, None]):
    def __init__(self, settings: Settings, cluster: Cluster, partition: int) -> None:
        self._settings = settings
        self._cluster = cluster
        self._partition = partition
        self._pending: dict[bytes, _AgentOutput] = defaultdict(_AgentOutput)
        # Both are known once the restore is over.
        self._claim: tuple[TransactionalProducer, Settlement] | None = None
        self._committed: tuple[int, int] | None = None
        self._commit_due = 0.0

    @exits_on_error
    def write_batch(self, values: list[Outcome]) -> None:
        for outcome in values:
            receipt: Receipt | None = outcome.receipt
            discarded = receipt.discarded if receipt else ()
            if outcome.progress or outcome.changes or discarded:
                self._pending[outcome.agent].add(outcome, discarded)
            if receipt:
                self._claim = self._claim or self._claim_partition(receipt.poll.session)
                self._claim[1].note(receipt.poll, outcome.agent, outcome.held_from)
        if time.monotonic() >= self._commit_due or self._uncommitted_bytes() >= COMMIT_BYTES:
            self._commit()

    @exits_on_error
    def snapshot(self) -> None:
        """Bytewax keeps an epoch's state only after this returns, so it is never ahead of Kafka."""
        self._commit()

    @exits_on_error
    def close(self) -> None:
        self._commit()

    def _commit(self) -> None:
        if self._claim is None:
            return
        producer, settlement = self._claim
        settled = settlement.settled
        position = (settlement.watermark, settled.bytes_read)
        idle = not self._pending and position == self._committed
        if idle and time.monotonic() < self._commit_due + _KEEP_ALIVE_SECONDS:
            return
        watermark = replace(settled.session.watermark, offset=position[0])
        processor = self._settings.event_processor
        note = GroupNote(
            watermark.run, settled.bytes_read, processor.identity_retention.total_seconds()
        )
        with metrics.commit_seconds.time(), producer.transaction():
            for agent, output in self._pending.items():
                _write_output(producer, changelog.agent_text(agent), output)
            key = changelog.watermark_key(self._partition)
            producer.write(Topic.CHANGELOG, key, [changelog.encode(watermark)])
            producer.write_group_offset(watermark.offset, note.encode())
        self._pending.clear()
        self._committed = position
        self._commit_due = time.monotonic() + processor.offset_commit_interval.total_seconds()

    def _uncommitted_bytes(self) -> int:
        if self._claim is None or self._committed is None:
            return 0
        return self._claim[1].settled.bytes_read - self._committed[1]

    def _claim_partition(self, session: Session) -> tuple[TransactionalProducer, Settlement]:
        # The first check only spares a newer processor from being fenced. The second is the proof.
        self._check_nothing_committed_since(session.changelog_end)
        producer = TransactionalProducer(self._settings.kafka, self._partition)
        self._check_nothing_committed_since(session.changelog_end)
        return producer, Settlement(session)

    def _check_nothing_committed_since(self, offset: int) -> None:
        end = self._cluster.end_offset(Topic.CHANGELOG, self._partition, committed=True)
        if end <= offset:
            return
        kafka = self._settings.kafka
        reader = PartitionReader(kafka, PROCESSOR_GROUP, Topic.CHANGELOG, self._partition, offset)
        while reader.position < end:
            if reader.read(1, timeout=1):
                raise FencedError(self._partition)
        reader.close()


def _write_output(producer: TransactionalProducer, agent: str, output: _AgentOutput) -> None:
    producer.write(Topic.PROCESSED, agent, output.events)
    for _, reason, payload in output.rejections:
        producer.reject(payload, reason)
    counters["events_rejected"] += len(output.rejections)
    producer.write_keyed(Topic.CHANGELOG, changelog.state_records(agent, output.changes))
    if output.progress:
        key_text = changelog.progress_key(agent)
        producer.write(Topic.CHANGELOG, key_text, [changelog.encode(output.progress)])
