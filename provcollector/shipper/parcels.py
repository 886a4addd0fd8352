"""A run of documents, and what it is mapped to."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from provcollector.events.admission import (
    MAX_EVENT_BYTES,
    InvalidEventError,
    Rejection,
    valid_events,
)
from provcollector.events.naming import with_agent_name
from provcollector.importers.documents import document_events
from provcollector.importers.records import Skip
from provcollector.importers.tally import Tally

# With its key and framing, this fits a topic that has Kafka's default limit.
_LARGEST_EVENT = MAX_EVENT_BYTES - 1024
_LONGEST_REASON = 300


class Document(NamedTuple):
    topic: str
    partition: int
    offset: int
    content: bytes


class Parcel(NamedTuple):
    number: int
    documents: list[Document]


class Mapped(NamedTuple):
    number: int
    events: dict[bytes, list[bytes]]
    # Each document with the reason.
    rejected: list[tuple[bytes, str]]
    skipped: Counter[str]


def map_parcel(parcel: Parcel) -> Mapped:
    """Never raises: a document that ended the process would end it again at every start."""
    mapped = Mapped(parcel.number, {}, [], Counter())
    topics = {document.topic for document in parcel.documents}
    # A document that names no host belongs to a host that is named after its topic.
    tallies = {topic: Tally(Path(), topic) for topic in topics}
    for topic, partition, offset, content in parcel.documents:
        try:
            for agent, event in _events(content, tallies[topic]):
                mapped.events.setdefault(agent, []).append(event)
        except Skip as skip:
            mapped.skipped[_as_reason(str(skip))] += 1
        except Exception as error:
            why = str(error) if isinstance(error, ValueError) else f"cannot be mapped: {error!r}"
            mapped.rejected.append((content, f"{topic}[{partition}]@{offset}: {_as_reason(why)}"))
    return mapped


def _events(content: bytes, tally: Tally) -> list[tuple[bytes, bytes]]:
    """All of a document's events with their agents, or none."""
    events = []
    rejections: list[Rejection] = []
    for _, agent, _, event in valid_events(enumerate(document_events(content, tally)), rejections):
        named = with_agent_name(event, tally.hosts[agent])
        if len(named) > _LARGEST_EVENT:
            raise InvalidEventError(f"{len(named)} bytes is over the limit of {_LARGEST_EVENT}")
        events.append((agent, named))
    if rejections:
        raise InvalidEventError(rejections[0].reason)
    return events


def _as_reason(text: str) -> str:
    """It may quote the document, and JSON can spell half of a surrogate pair."""
    return text[:_LONGEST_REASON].encode(errors="backslashreplace").decode()
