"""Reads many events with one call. Protobuf spends more on starting a parse than on an event."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain

from google.protobuf.message import DecodeError

from provcollector.events.views_pb2 import (
    EventView,
    EventViews,
    Payloads,
    ProcessedView,
    ProcessedViews,
)

# Longer runs fall out of the CPU's cache.
RUN_LENGTH = 256
_RUNS: dict[type, type[EventViews | ProcessedViews]] = {
    EventView: EventViews,
    ProcessedView: ProcessedViews,
}


def as_run(payloads: Sequence[bytes]) -> bytes:
    """The bytes of a message whose field `each` holds them."""
    return Payloads(each=payloads).SerializeToString()


def views[View: (EventView, ProcessedView)](
    kind: type[View], payloads: Iterable[bytes]
) -> Iterator[View]:
    """One that does not parse gives an empty view."""
    return chain.from_iterable(_views(kind, run) for run in batched(payloads, RUN_LENGTH))


def _views[View: (EventView, ProcessedView)](kind: type[View], run: Sequence[bytes]) -> list[View]:
    try:
        if len(run) == 1:
            # Outside a run, it may also nest one level deeper.
            return [kind.FromString(run[0])]
        return _RUNS[kind].FromString(as_run(run)).each[:]  # type: ignore[return-value]
    except DecodeError:
        return [kind()] if len(run) == 1 else [_views(kind, [payload])[0] for payload in run]
