"""Client configuration, and turning librdkafka's failures into messages."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from provcollector.errors import OutageError, ProvCollectorError
from provcollector.kafka.login import client_properties, refuse_bad_login
from provcollector.settings import KafkaSettings

REQUEST_TIMEOUT = 30.0
CONNECT_TIMEOUT = 10.0
# Room for the largest event once it is enriched, and for the largest identity.
MAX_RECORD_BYTES = 8 << 20

_SILENT = logging.Logger("librdkafka", logging.CRITICAL + 1)
_OUTAGES = {
    KafkaError._TRANSPORT,
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._MSG_TIMED_OUT,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._RESOLVE,
    KafkaError._WAIT_COORD,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_ENOUGH_REPLICAS,
    KafkaError.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
}
_MISSING_RIGHTS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}
_SECRET_PROPERTY = re.compile(r"password|passphrase|secret|key\.pem|\.config$")
_FIRST_WAIT = 0.25


def lacks_right(cause: KafkaError) -> bool:
    return cause.code() in _MISSING_RIGHTS


def error_for(cause: KafkaError, message: str) -> ProvCollectorError:
    if lacks_right(cause):
        return ProvCollectorError(
            f"{message}; this login lacks a right, which `provcollector setup` grants with "
            "--agent-principal, --shipper-principal, --processor-principal, --writer-principal "
            "or --monitor-principal"
        )
    passing = cause.code() in _OUTAGES or cause.retriable()
    return (OutageError if passing else ProvCollectorError)(message)


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as failure:
        cause = failure.args[0]
        raise error_for(cause, f"Kafka: cannot {doing}: {cause.str()}") from None


def ask_watchfully[R](ask: Callable[[float], R], look: Callable[[], object], timeout: float) -> R:
    """Calls `ask` with growing timeouts, and between them `look`, which raises on a refusal.

    librdkafka answers a refusal by trying again, and tells of it only when it is polled.
    """
    deadline, wait = time.monotonic() + timeout, _FIRST_WAIT
    while True:
        try:
            return ask(min(wait, max(deadline - time.monotonic(), _FIRST_WAIT)))
        except KafkaException as failure:
            look()
            if failure.args[0].code() not in _OUTAGES or time.monotonic() >= deadline:
                raise
            wait *= 2
            time.sleep(0.01)


def _make[C](kind: Callable[[dict[str, Any]], C], config: dict[str, Any]) -> C:
    try:
        return kind(config)
    except KafkaException as failure:
        why = failure.args[0].str()
    except (TypeError, ValueError) as failure:
        why = str(failure)
    # librdkafka quotes what it cannot read, whole or from some word on.
    for name, value in config.items():
        for word in str(value).split() if _SECRET_PROPERTY.search(name) else ():
            why = why.replace(word, "***")
    raise ProvCollectorError(f"Kafka: cannot use these Kafka settings: {why}")


def _config(
    settings: KafkaSettings, tuning: dict[str, Any], fixed: dict[str, Any]
) -> dict[str, Any]:
    """`Kafka.Client` may change our tuning, but not what the guarantees rest on."""
    return {
        "client.id": "provcollector",
        # We report what matters ourselves. Even level 0 lets fatal errors through.
        "log_level": 0,
        "logger": _SILENT,
        "enable.metrics.push": False,
        "reconnect.backoff.max.ms": 2000,
        "socket.keepalive.enable": True,
        # What this raises comes out of the client's next poll.
        "error_cb": refuse_bad_login,
        **tuning,
        **client_properties(settings),
        "bootstrap.servers": settings.bootstrap_servers,
        # Else a broker may answer a write, or a question about offsets, by remaking a lost topic.
        "allow.auto.create.topics": False,
        **fixed,
    }


def connect_admin(settings: KafkaSettings) -> AdminClient:
    """Returns a client that has reached the cluster, or says why it could not."""
    problems: list[KafkaError] = []

    def remember(problem: KafkaError) -> None:
        refuse_bad_login(problem)
        if problem.code() != KafkaError._ALL_BROKERS_DOWN:
            problems[:] = [problem]

    admin = _make(AdminClient, _config(settings, {}, {"error_cb": remember}))
    try:
        ask_watchfully(
            lambda wait: admin.list_topics(timeout=wait), lambda: admin.poll(0), CONNECT_TIMEOUT
        )
    except KafkaException as failure:
        cause = (problems or failure.args)[0]
        where = f"{settings.bootstrap_servers} (Kafka.BootstrapServers)"
        raise error_for(cause, f"cannot reach Kafka at {where}: {cause.str()}") from None
    return admin


def make_producer(settings: KafkaSettings, fixed: dict[str, Any] | None = None) -> Producer:
    """An idempotent producer that picks partitions as Java's does."""
    tuning = {
        "linger.ms": 20,
        "compression.type": "lz4",
        "batch.num.messages": 50_000,
        "queue.buffering.max.messages": 500_000,
        "queue.buffering.max.kbytes": 64 << 10,
        "message.max.bytes": MAX_RECORD_BYTES,
        "batch.size": 900_000,
        # Connecting on demand often makes `init_transactions` wait for a half-second timer.
        "enable.sparse.connections": False,
        "retry.backoff.ms": 20,
    }
    always = {
        "enable.idempotence": True,
        "partitioner": "murmur2_random",
        "delivery.report.only.error": True,
    }
    return _make(Producer, _config(settings, tuning, always | (fixed or {})))


def make_consumer(settings: KafkaSettings, group: str) -> Consumer:
    """A consumer of committed records that never moves its own position."""
    tuning = {
        "queued.max.messages.kbytes": 8 << 10,
        "queued.min.messages": 20_000,
        # A fetch may overshoot those limits, and unpacked it takes up to 25 times this size.
        "max.partition.fetch.bytes": 256 << 10,
        "fetch.queue.backoff.ms": 5,
        "fetch.wait.max.ms": 250,
    }
    fixed = {
        "group.id": settings.topic_prefix + group,
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "error",
        "isolation.level": "read_committed",
    }
    return _make(Consumer, _config(settings, tuning, fixed))
