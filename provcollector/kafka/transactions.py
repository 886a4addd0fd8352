"""The one producer that may write for a raw partition, or for the shipper."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import repeat

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from provcollector.errors import OutageError, ProvCollectorError
from provcollector.kafka.clients import MAX_RECORD_BYTES, error_for, make_consumer, make_producer
from provcollector.kafka.gaps import LossError
from provcollector.kafka.topics import PROCESSOR_GROUP, Topic, full_name
from provcollector.settings import KafkaSettings

TRANSACTION_TIMEOUT = 120
# In place of a partition: the one that murmur2 gives the key.
BY_KEY = -1
_ATTEMPT_TIMEOUT = 5.0
_LONGEST_REJECTED = MAX_RECORD_BYTES // 2
_FENCED = {KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH}
# The broker has forgotten this producer, which a new start mends.
_FORGOTTEN = {
    KafkaError.INVALID_PRODUCER_ID_MAPPING,
    KafkaError.UNKNOWN_PRODUCER_ID,
    KafkaError.INVALID_TXN_STATE,
}
_TOPIC_GONE = {
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
}


class FencedError(ProvCollectorError):
    def __init__(self, partition: int, flow: str = "processor") -> None:
        share = f" partition {partition}" if flow == "processor" else ""
        super().__init__(
            f"another {flow} has taken over{share}, so this one stops; nothing is lost or doubled"
        )


class TransactionalProducer:
    """Making one fences the partition's earlier producer, and aborts its open transaction."""

    def __init__(
        self, settings: KafkaSettings, partition: int, group: str = PROCESSOR_GROUP
    ) -> None:
        self._settings = settings
        self._group = group
        self.partition = partition
        self._producer = make_producer(
            settings,
            {
                "transactional.id": f"{settings.topic_prefix}{group}-{partition}",
                "transaction.timeout.ms": TRANSACTION_TIMEOUT * 1000,
            },
        )
        self._group_metadata: object = None
        with self._explained("start transactions"):
            _retry(self._producer.init_transactions)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """After a failure the caller's state is ahead of Kafka's, and it must restore."""
        with self._explained("commit"):
            self._producer.begin_transaction()
            yield
            _retry(self._producer.commit_transaction)

    def write(
        self,
        topic: Topic | str,
        key: str,
        values: Iterable[bytes | None],
        partition: int | None = None,
    ) -> None:
        """Only a caller that has fenced another partition may name it."""
        self.write_keyed(topic, zip(repeat(key.encode()), values), partition)

    def write_keyed(
        self,
        topic: Topic | str,
        records: Iterable[tuple[str | bytes, bytes | None]],
        partition: int | None = None,
    ) -> None:
        name, produce = full_name(topic, self._settings), self._producer.produce
        partition = self.partition if partition is None else partition
        for key, value in records:
            try:
                produce(name, value, key, partition)
            except BufferError:
                self._producer.flush()
                produce(name, value, key, partition)

    def reject(self, value: bytes, reason: str) -> None:
        if len(value) > _LONGEST_REJECTED:
            reason += f"; only the first {_LONGEST_REJECTED} bytes are kept"
        produce = partial(
            self._producer.produce,
            Topic.REJECTED.named(self._settings),
            value[:_LONGEST_REJECTED],
            partition=self.partition,
            headers=[("reason", reason)],
        )
        try:
            produce()
        except BufferError:
            self._producer.flush()
            produce()

    def write_group_offset(self, offset: int, note: str) -> None:
        raw = Topic.RAW.named(self._settings)
        self.write_group_offsets([TopicPartition(raw, self.partition, offset, note)])

    def write_group_offsets(self, positions: list[TopicPartition]) -> None:
        if self._group_metadata is None:
            consumer = make_consumer(self._settings, self._group)
            self._group_metadata = consumer.consumer_group_metadata()
            consumer.close()
        _retry(partial(self._producer.send_offsets_to_transaction, positions, self._group_metadata))

    @contextmanager
    def _explained(self, doing: str) -> Iterator[None]:
        try:
            yield
        except KafkaException as failure:
            error, flow = failure.args[0], self._group.rpartition("-")[2]
            if error.code() in _FENCED or "fenced" in error.str().lower():
                raise FencedError(self.partition, flow) from None
            if error.txn_requires_abort():
                # Readers wait behind an open transaction. The next start would abort it too.
                with suppress(KafkaException):
                    self._producer.abort_transaction(_ATTEMPT_TIMEOUT)
            if error.code() in _TOPIC_GONE:
                raise LossError(f"a topic was deleted under the {flow}: {error.str()}") from None
            message = (
                f"Kafka: cannot {doing} for partition {self.partition}: {error.str()}; "
                "the next start goes on from the last commit"
            )
            if error.code() in _FORGOTTEN:
                raise OutageError(message) from None
            raise error_for(error, message) from None


def _retry(call: Callable[[float], None]) -> None:
    deadline = time.monotonic() + TRANSACTION_TIMEOUT
    while True:
        try:
            return call(_ATTEMPT_TIMEOUT)
        except KafkaException as failure:
            if not failure.args[0].retriable() or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
