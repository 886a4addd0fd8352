"""Compares both flows' stored positions with Kafka. It only reads."""

from collections.abc import Iterator

from provcollector.kafka.gaps import Extent, Gap, resized
from provcollector.kafka.standing import assess, last_watermark
from provcollector.kafka.topics import WRITER_TOPICS, Cluster, Topic, TopicInfo
from provcollector.postgres.connection import Connection
from provcollector.postgres.offsets import stored_offsets
from provcollector.postgres.schema import stored_version

_MOVED = (
    "agents change partitions and their identities follow, but a history is split if its sender "
    "has not used its new partition yet and hashes by neither murmur2 nor CRC-32, or if it goes "
    "on using the old one"
)


class Survey:
    def __init__(self, cluster: Cluster, conn: Connection | None, run: str) -> None:
        """Without `conn`, it leaves out the writer."""
        self.topics = {
            topic: cluster.find(topic) or TopicInfo(topic.named(cluster.settings), "", 0, 0)
            for topic in Topic
        }
        # A topic can gain partitions but never lose them.
        self.partitions = cluster.partitions_for(self.topics.values())
        self.standings = []
        counts = set()
        for partition in range(self.partitions):
            stored = last_watermark(cluster, self.topics[Topic.CHANGELOG], partition)
            self.standings.append(assess(cluster, self.topics, partition, stored, run))
            counts.add(stored.partitions if stored else self.partitions)
        self.earlier_partitions = min(counts)
        self.writer_gaps: list[Gap] = []
        # Partitions that the writer must read from their first offset.
        self.writer_starts: list[Extent] = []
        if conn and stored_version(conn):
            for topic in WRITER_TOPICS:
                self._compare_writer(cluster, conn, self.topics[topic])

    @property
    def agents_move(self) -> bool:
        return self.earlier_partitions != self.partitions

    @property
    def processor_gaps(self) -> list[Gap]:
        gaps = [gap for standing in self.standings for gap in standing.gaps]
        raw = self.topics[Topic.RAW]
        if self.agents_move:
            cause = resized(raw.name, self.earlier_partitions, self.partitions)
            for partition, standing in enumerate(self.standings[: self.earlier_partitions]):
                offset = standing.watermark.offset
                gaps.append(Gap(raw.name, partition, raw.id, offset, offset, cause, _MOVED))
        return gaps

    def findings(self) -> list[str]:
        return list(dict.fromkeys(self._findings()))

    def _findings(self) -> Iterator[str]:
        for info in self.topics.values():
            if not info.id:
                yield f"found: topic {info.name} is missing, and must be made"
            elif info.partitions < self.partitions:
                yield f"found: {info.name} needs {self.partitions} partitions"
        raw = self.topics[Topic.RAW]
        if self.agents_move and raw.partitions < self.partitions:
            yield (
                f"note: senders cannot know the new count before {raw.name} has it, so stop them "
                "for this, and start them again afterwards"
            )
        for gap in self.processor_gaps + self.writer_gaps:
            yield f"found: {gap.cause}\n  cost: {gap.cost}"
        for extent in self.writer_starts:
            yield f"found: the writer must start {extent} at offset {extent.first}"

    def _compare_writer(self, cluster: Cluster, conn: Connection, info: TopicInfo) -> None:
        stored = stored_offsets(conn, info.name)
        for partition in sorted({*stored, *range(self.partitions)}) if stored else ():
            extent = cluster.extent(info, partition)
            gap = extent.gap_at(*stored.get(partition, (info.id, 0)))
            if gap:
                self.writer_gaps.append(gap)
            if (gap or partition not in stored) and partition < self.partitions:
                self.writer_starts.append(extent)
