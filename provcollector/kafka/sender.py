"""Puts serialized events onto RawEvents."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from uuid import UUID

from confluent_kafka import KafkaError, Message, Producer
from google.protobuf.message import DecodeError

from provcollector.errors import ProvCollectorError
from provcollector.events.admission import GUID_TAG, admit
from provcollector.events.views_pb2 import EventView
from provcollector.kafka.clients import error_for, explained, make_producer
from provcollector.kafka.topics import Cluster, Topic
from provcollector.settings import KafkaSettings

_POLL_SECONDS = 0.1
_MESSAGES_PER_POLL = 1000


def send(settings: KafkaSettings, payloads: Iterable[bytes]) -> int:
    """Sends in the order given, and returns the count once Kafka has acknowledged every one.

    If `payloads` raises, whatever came before is delivered first.
    """
    topic = Cluster(settings).require(Topic.RAW).name
    producer = make_producer(settings)
    failures: list[KafkaError] = []

    def remember(error: KafkaError | None, _: Message) -> None:
        if error:
            failures.append(error)

    def check_deliveries() -> None:
        if failures:
            raise error_for(failures[0], f"Kafka: cannot deliver to {topic}: {failures[0].str()}")

    count = 0
    with explained(f"send to {topic}"):
        try:
            for count, payload in enumerate(payloads, 1):
                key = _key_of(payload)
                while True:
                    try:
                        producer.produce(topic, payload, key, on_delivery=remember)
                        break
                    except BufferError:
                        producer.poll(_POLL_SECONDS)
                        check_deliveries()
                if count % _MESSAGES_PER_POLL == 0:
                    producer.poll(0)
                    check_deliveries()
        except ProvCollectorError:
            if failures:
                raise
            _wait_until_sent(producer)
            check_deliveries()
            raise
        _wait_until_sent(producer)
    check_deliveries()
    return count


def _wait_until_sent(producer: Producer) -> None:
    # Short waits let Ctrl-C through.
    while producer.flush(_POLL_SECONDS):
        pass


def _key_of(payload: bytes) -> bytes | None:
    """An invalid event may have no key. It is sent anyway, for the processor to set aside."""
    with suppress(DecodeError):
        agent = EventView.FromString(payload).agent_id
        if len(agent) == 18 and agent[:2] == GUID_TAG:
            return _as_text(agent[2:])
    # The rare forms, such as one behind a Schema Registry prefix, take ten times as long.
    by_agent, _ = admit([(0, payload)])
    return _as_text(next(iter(by_agent))) if by_agent else None


@lru_cache(maxsize=1 << 16)
def _as_text(agent: bytes) -> bytes:
    return str(UUID(bytes=agent)).encode()
