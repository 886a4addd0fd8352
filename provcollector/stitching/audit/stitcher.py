"""Replaces drafts with the events that they give."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from hashlib import blake2b

from provcollector.events import build
from provcollector.events.build import Identifier, reference
from provcollector.events.properties import Value
from provcollector.events.provenance_pb2 import CREATE, OPTIONAL, ProvenanceObject
from provcollector.events.types import ObjectType
from provcollector.events.wire import field
from provcollector.identity.store import IdentityStore
from provcollector.importers.mappings import objects
from provcollector.importers.mappings.audit import DRAFT_PREFIX, Draft, read_draft
from provcollector.stitching.audit.assembly import Outcome, take
from provcollector.stitching.audit.event import Account, Edge, Side
from provcollector.stitching.audit.state import Node, State, Target

# Called with an agent, each of its drafts in turn, and what `take` made of it.
type Listener = Callable[[bytes, Draft, Outcome | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    """Lets the caller of a chain hear from the stitchers that run on its own thread."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class AuditStitcher:
    def __init__(self, agent: bytes, store: IdentityStore) -> None:
        self._agent = agent
        self._store = store

    def stitch(self, events: list[bytes]) -> list[bytes]:
        if not any(event.startswith(DRAFT_PREFIX) for event in events):
            return events
        state, listener = State(self._store), _listener.get()
        stitched = []
        for event in events:
            if not event.startswith(DRAFT_PREFIX):
                stitched.append(event)
                continue
            try:
                draft = read_draft(event)
            except ValueError:
                continue
            outcome = take(draft, state)
            if listener:
                listener(self._agent, draft, outcome)
            if outcome:
                stitched += [self._event(edge, draft.place) for edge in outcome.edges]
        state.save()
        return stitched

    def _event(self, edge: Edge, place: int) -> bytes:
        return build.event(
            edge.kind,
            _reference(edge.source),
            _reference(edge.destination) if edge.destination else None,
            agent=self._agent,
            event_id=edge.id,
            timestamp=edge.timestamp,
            monotonic_time=place,
            properties=edge.properties,
        )


@lru_cache(maxsize=512)
def _reference(side: Side) -> bytes:
    match side.object:
        case Node(name, pid, image, user, title):
            process = objects.process(pid, None, image, side.command_line or title, user, side.op)
            return process + _never_reused(name)
        case Account(login, uid):
            # A raw record has the name or the number, and an enriched one both.
            known: dict[str, Value | Identifier] = {
                key: Identifier(value, OPTIONAL)
                for key, value in (("Name", login), ("UID", uid))
                if value
            }
            return reference(ObjectType.Account, known)
        case Target("file", path, origin=b""):
            return objects.file(path, side.op)
        case Target("file", path, origin=origin) if side.op == CREATE:
            return objects.file(path, CREATE) + _never_reused(b"file" + origin)
        case Target("file" | "unplaced", path, origin=origin) if origin:
            # By now the path may be another file's.
            known_file = reference(ObjectType.File, {"Path": path}, op=side.op)
            return known_file + _never_reused(b"file" + origin)
        case Target("unplaced", path):
            # The same relative name may be any number of files, so it identifies none.
            return reference(ObjectType.File, {"Path": path})
        case Target("tcp" | "udp" as protocol, address, port):
            return objects.endpoint(address, port, protocol)
        case other:
            return reference(ObjectType.Pipe, {"Name": Identifier(other.name)})


def _never_reused(name: bytes) -> bytes:
    uuid = field(1, blake2b(name, digest_size=16).digest())
    return field(ProvenanceObject.PERSISTENT_IDENTIFIER_FIELD_NUMBER, uuid)
