"""The four topics: their names, their shape, and making them."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import ConfigResource, NewPartitions, NewTopic, OffsetSpec, ResourceType

from provcollector.errors import ProvCollectorError
from provcollector.kafka.clients import (
    MAX_RECORD_BYTES,
    REQUEST_TIMEOUT,
    ask_watchfully,
    connect_admin,
    explained,
    lacks_right,
    make_consumer,
)
from provcollector.kafka.gaps import Extent, LossError
from provcollector.settings import KafkaSettings

PROCESSOR_GROUP = "provcollector-processor"
WRITER_GROUP = "provcollector-writer"
SHIPPER_GROUP = "provcollector-shipper"
# A fifth topic, which only a pipeline with a shipper has.
SHIPPER_POSITIONS = "ShipperPositions"
_MAX_BATCH_BYTES = MAX_RECORD_BYTES + (1 << 20)


class Topic(StrEnum):
    RAW = "RawEvents"
    PROCESSED = "ProcessedEvents"
    CHANGELOG = "IdentityChangelog"
    # The value is the rejected bytes, and the header `reason` says why.
    REJECTED = "RejectedEvents"

    def named(self, settings: KafkaSettings) -> str:
        return settings.topic_prefix + self.value


WRITER_TOPICS = (Topic.PROCESSED, Topic.REJECTED)


def full_name(topic: Topic | str, settings: KafkaSettings) -> str:
    """Plain text is a full name already."""
    return topic.named(settings) if isinstance(topic, Topic) else topic


@dataclass(frozen=True)
class TopicInfo:
    name: str
    # Differs once the topic has been deleted and made again.
    id: str
    partitions: int
    replicas: int


@dataclass(frozen=True)
class GroupPosition:
    offset: int
    note: str | None


class _GroupReader:
    """One group's offsets, over a connection that is kept. Threads may share it.

    The admin client's call can crash librdkafka while the group's coordinator is loading.
    """

    def __init__(self, settings: KafkaSettings, group: str) -> None:
        self._settings, self._group = settings, group
        self._lock = threading.Lock()
        self._consumer: Consumer | None = None

    def committed(self, where: TopicPartition, timeout: float) -> TopicPartition:
        with self._lock:
            consumer = self._consumer
            if consumer is None:
                consumer = make_consumer(self._settings, self._group)
            # A consumer tells of a refusal only once, so one that has failed is not kept.
            self._consumer = None
            [found] = ask_watchfully(
                lambda wait: consumer.committed([where], wait),
                lambda: _raise_refusals(consumer),
                timeout,
            )
            if found.error and lacks_right(found.error):
                raise KafkaException(found.error)
            self._consumer = consumer
        return found


def _raise_refusals(consumer: Consumer) -> None:
    while (event := consumer.poll(0)) is not None:
        if (error := event.error()) and lacks_right(error):
            raise KafkaException(error)


class Cluster:
    """What the brokers say about our topics."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        self.admin = connect_admin(settings)
        self._group_readers: dict[str, _GroupReader] = {}

    def find(self, topic: Topic | str) -> TopicInfo | None:
        name = full_name(topic, self.settings)
        answers = self.admin.describe_topics(
            TopicCollection([name]), request_timeout=REQUEST_TIMEOUT
        )
        with explained(f"describe topic {name}"):
            try:
                found = answers[name].result()
            except KafkaException as failure:
                if failure.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                    return None
                raise
        replicas = min(len(partition.replicas) for partition in found.partitions)
        return TopicInfo(name, str(found.topic_id), len(found.partitions), replicas)

    def require(self, topic: Topic | str) -> TopicInfo:
        if info := self.find(topic):
            return info
        name = full_name(topic, self.settings)
        raise ProvCollectorError(
            f"topic {name} does not exist; run `provcollector setup`, "
            "or `provcollector resume` if it was deleted"
        )

    def config(self, topic: Topic | str) -> dict[str, str]:
        name = full_name(topic, self.settings)
        resource = ConfigResource(ResourceType.TOPIC, name)
        answers = self.admin.describe_configs([resource], request_timeout=REQUEST_TIMEOUT)
        with explained(f"read the configuration of {name}"):
            return {key: entry.value for key, entry in answers[resource].result().items()}

    def first_offset(self, topic: Topic, partition: int) -> int:
        where = TopicPartition(topic.named(self.settings), partition)
        return self._offset(where, OffsetSpec.earliest(), committed=False)

    def end_offset(self, topic: Topic, partition: int, *, committed: bool) -> int:
        """With `committed`, the end stops short of the first transaction that is still open."""
        where = TopicPartition(topic.named(self.settings), partition)
        return self._offset(where, OffsetSpec.latest(), committed=committed)

    def extent(self, info: TopicInfo, partition: int, *, committed: bool = False) -> Extent:
        """A partition that does not exist yet is empty."""
        first = end = 0
        if partition < info.partitions:
            where = TopicPartition(info.name, partition)
            first = self._offset(where, OffsetSpec.earliest(), committed=False)
            end = self._offset(where, OffsetSpec.latest(), committed=committed)
        return Extent(info.name, partition, info.id, first, end)

    def _offset(self, where: TopicPartition, spec: OffsetSpec, *, committed: bool) -> int:
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        deadline = time.monotonic() + REQUEST_TIMEOUT
        with explained(f"read the offsets of {where.topic}[{where.partition}]"):
            while True:
                [answer] = self.admin.list_offsets(
                    {where: spec}, isolation_level=level, request_timeout=REQUEST_TIMEOUT
                ).values()
                try:
                    return int(answer.result().offset)
                except KafkaException:
                    # A partition has no leader just after it is made or its broker restarts.
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.1)
                    # The client keeps an outdated leader epoch until it is asked for metadata.
                    metadata = self.admin.list_topics(where.topic, timeout=REQUEST_TIMEOUT)
                    if (error := metadata.topics[where.topic].error) and lacks_right(error):
                        raise KafkaException(error) from None

    def group_position(
        self, group: str, topic: Topic | str, partition: int, timeout: float = REQUEST_TIMEOUT
    ) -> GroupPosition | None:
        where = TopicPartition(full_name(topic, self.settings), partition)
        reader = self._group_readers.setdefault(group, _GroupReader(self.settings, group))
        with explained(f"read the offsets of group {self.settings.topic_prefix}{group}"):
            found = reader.committed(where, timeout)
        return GroupPosition(found.offset, found.metadata) if found.offset >= 0 else None

    def create_missing(self) -> list[str]:
        """Makes the topics that do not exist, and returns their names."""
        found = {topic: self.find(topic) for topic in Topic}
        partitions = self.partitions_for(filter(None, found.values()))
        missing = [topic for topic, info in found.items() if info is None]
        configs = {topic.named(self.settings): self._wanted_config(topic) for topic in missing}
        created = self._create(configs, partitions) if missing else []
        await_metadata(lambda: all(map(self.find, missing)))
        return created

    def create_single(self, name: str, config: dict[str, str]) -> TopicInfo:
        """Makes a topic of one partition."""
        self._create({name: config}, 1)
        await_metadata(lambda: bool(self.find(name)))
        return self.require(name)

    def partitions_for(self, existing: Iterable[TopicInfo]) -> int:
        """The count that all four topics should have."""
        return max((info.partitions for info in existing), default=0) or self.settings.partitions

    def grow_to_match(self) -> int:
        """Gives every topic as many partitions as the one that has most, and returns that count."""
        found = list(map(self.require, Topic))
        count = self.partitions_for(found)
        if short := [NewPartitions(info.name, count) for info in found if info.partitions < count]:
            for name, answer in self.admin.create_partitions(short).items():
                with explained(f"add partitions to {name}"):
                    answer.result()
        await_metadata(lambda: all(self.require(topic).partitions >= count for topic in Topic))
        return count

    def _create(self, configs: dict[str, dict[str, str]], partitions: int) -> list[str]:
        with explained("list the brokers"):
            brokers = len(self.admin.list_topics(timeout=REQUEST_TIMEOUT).brokers)
        replicas = self.settings.replication_factor or min(3, brokers)
        in_sync = {"min.insync.replicas": "2" if replicas > 2 else "1"}
        requests = [
            NewTopic(name, partitions, replicas, config=in_sync | config)
            for name, config in configs.items()
        ]
        created = []
        for name, answer in self.admin.create_topics(requests).items():
            with explained(f"create topic {name}"):
                try:
                    answer.result()
                    created.append(name)
                except KafkaException as failure:
                    if failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                        raise
        return created

    def _wanted_config(self, topic: Topic) -> dict[str, str]:
        config = {"cleanup.policy": "delete", "max.message.bytes": _MAX_BATCH_BYTES}
        if topic is Topic.CHANGELOG:
            # Compaction never touches the newest segment, so small ones keep a restore short.
            config |= {"cleanup.policy": "compact", "segment.bytes": 64 << 20}
        else:
            config["retention.ms"] = int(self.settings.event_retention.total_seconds() * 1000)
        return {key: str(value) for key, value in config.items()}

    def check(self) -> dict[Topic, TopicInfo]:
        """Describes the topics, and refuses a shape on which the processor would go wrong."""
        found = {topic: self.require(topic) for topic in Topic}
        raw = found[Topic.RAW]
        for topic, info in found.items():
            if info.partitions != raw.partitions:
                raise LossError(
                    f"{info.name} has {info.partitions} partitions but {raw.name} has "
                    f"{raw.partitions}, and they must be equal"
                )
            if problem := self.config_problem(topic):
                raise problem
        return found

    def config_problem(self, topic: Topic) -> ProvCollectorError | None:
        name, config = topic.named(self.settings), self.config(topic)
        policy = "compact" if topic is Topic.CHANGELOG else "delete"
        if config["cleanup.policy"] != policy:
            return ProvCollectorError(
                f"{name} has cleanup.policy={config['cleanup.policy']}, under which Kafka deletes "
                f"records that are still needed; set it to {policy}"
            )
        if topic is not Topic.RAW and int(config["max.message.bytes"]) < MAX_RECORD_BYTES:
            return ProvCollectorError(
                f"{name} has max.message.bytes={config['max.message.bytes']}, which a large event "
                f"can exceed; set it to {_MAX_BATCH_BYTES}"
            )
        return None


def await_metadata(has_arrived: Callable[[], bool]) -> None:
    deadline = time.monotonic() + REQUEST_TIMEOUT
    while not has_arrived() and time.monotonic() < deadline:
        time.sleep(0.05)
