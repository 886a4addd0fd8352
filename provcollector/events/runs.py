"""Reads many events with one call. Protobuf spends more on starting a parse than on an event."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain

from provcollector.events.views_pb2 import EventView, EventViews, Payloads

# Longer runs fall out of the CPU's cache.
RUN_LENGTH = 256


def as_run(payloads: Sequence[bytes]) -> bytes:
    """The bytes of a message whose field `each` holds them."""
    return Payloads(each=payloads).SerializeToString()


def views(payloads: Iterable[bytes]) -> Iterator[EventView]:
    runs = map(as_run, batched(payloads, RUN_LENGTH))
    return chain.from_iterable(EventViews.FromString(run).each[:] for run in runs)
